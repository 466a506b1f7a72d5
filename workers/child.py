"""A child process that does jobs' work at low priority, while its parent keeps their rows.

A job can therefore be stopped at any point, and one that runs out of memory harms nothing else.
"""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from app.logs import configure_logging
from app.service.core import Service
from app.store import jobs
from workers.runner import Ending, perform_here
from workers.training.examples import Progress

POLL_SECONDS = 0.25
# An idle child is kept this long, since a fit often follows a backfill.
LINGER_SECONDS = 20
# Time to remove temporary files, between being told to stop and being killed.
GRACE_SECONDS = 2
NICENESS = 15


class Child:
    def __init__(self) -> None:
        # Set from any thread, or by a signal: the job in hand goes back to the queue.
        self.is_dismissed = False
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._worked_at = 0.0

    def perform(self, service: Service, job: jobs.JobRow, progress: Progress) -> Ending:
        with contextlib.ExitStack() as held:
            return self._perform(service, job, progress, held)

    def _perform(
        self, service: Service, job: jobs.JobRow, progress: Progress, held: contextlib.ExitStack
    ) -> Ending:
        try:
            # Backtests and studies copy readings to a temporary folder. A child that is killed
            # cannot delete it, so it is the parent's.
            folder = None if job.collection else held.enter_context(tempfile.TemporaryDirectory())
            pipe = self._pipe()
            pipe.send((service.settings, job, folder))
            while not self.is_dismissed:
                message = pipe.recv() if pipe.poll(POLL_SECONDS) else 0.0
                if not isinstance(message, float):
                    self._worked_at = time.monotonic()
                    return message
                progress(message)
            ending = jobs.handed_back(job)
        except EOFError, OSError:
            ending = jobs.handed_back(job) if self.is_dismissed else jobs.retried(job, jobs.DIED)
        except BaseException:
            self.close()
            raise
        self.close()
        return ending

    def close_if_idle(self) -> None:
        if time.monotonic() - self._worked_at >= LINGER_SECONDS:
            self.close()

    def close(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            process.kill()
            process.wait()
            pipe.close()

    def _pipe(self) -> Connection:
        if self._running and self._running[0].poll() is not None:
            self.close()
        if self._running is None:
            ours, theirs = Pipe()
            with theirs:
                # -P keeps a folder named `app` or `workers` in the user's directory off the path.
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    process_group=0,  # Ctrl+C is for the parent, which hands the job back
                )
            with contextlib.suppress(ProcessLookupError, PermissionError):
                niceness = os.getpriority(os.PRIO_PROCESS, 0) + NICENESS
                os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
            self._running = process, ours
        return self._running[1]


def _listen(pipe: Connection, orders: queue.SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            orders.put(pipe.recv())
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, orders), daemon=True).start()
    told = 0.0

    def progress(done: float) -> None:
        nonlocal told
        if told != (told := round(float(done), 3)):
            try:
                pipe.send(told)
            except ConnectionError:
                sys.exit(1)

    settings, job, tempfile.tempdir = orders.get()
    service = Service(settings)
    while True:
        pipe.send(perform_here(service, job, progress))
        _, job, tempfile.tempdir = orders.get()


if __name__ == "__main__":
    configure_logging()
    os.set_inheritable(int(sys.argv[1]), False)
    with contextlib.suppress(ConnectionError):
        _work(Connection(int(sys.argv[1])))
