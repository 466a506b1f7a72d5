"""Run jobs in a child process of the server, at low priority. It lives only while there is work."""

import contextlib
import os
import subprocess
import sys
import threading
import time

from app.errors import Unavailable
from app.service.core import Service
from app.settings import Settings
from app.store import jobs

POLL_SECONDS = 0.25
LINGER_SECONDS = 20
NICENESS = 15


class LocalWorker:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._child: subprocess.Popen[bytes] | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        if self._child:
            self._child.kill()
            self._child.communicate()

    def _watch(self) -> None:
        while not self._stop.wait(POLL_SECONDS):
            if self._child and self._child.poll() is None:
                continue
            with contextlib.suppress(Unavailable), self._service.database.read() as connection:
                if jobs.queued(connection):
                    self._spawn()

    def _spawn(self) -> None:
        if self._child and self._child.stdin:
            self._child.stdin.close()
        # -P keeps a folder named `app` or `workers` in the user's directory off the path.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE
        )
        if self._child.stdin:
            self._child.stdin.write(self._service.settings.model_dump_json().encode() + b"\n")
            self._child.stdin.flush()


def _end_with_parent() -> None:
    """Its pipe closes however the server ends. The job is then picked up again after a restart."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _work() -> None:
    from workers.runner import run_next

    service = Service(Settings.model_validate_json(sys.stdin.readline()))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    last_worked = time.monotonic()
    while time.monotonic() - last_worked < LINGER_SECONDS:
        with contextlib.suppress(Unavailable):
            if run_next(service):
                last_worked = time.monotonic()
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    os.nice(NICENESS)
    with contextlib.suppress(KeyboardInterrupt):
        _work()
