"""See to it that queued jobs reach a worker while the server runs, and lost ones reach another."""

import contextlib
import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

from app.errors import Unavailable
from app.logs import log_failure
from app.service.core import Service
from app.store import jobs
from workers.child import POLL_SECONDS
from workers.local import LocalWorker

logger = logging.getLogger(__name__)

# A running job that has not reported for this long has lost its worker.
SILENCE_SECONDS = 10
RETRY_SECONDS = 1


class Taker(Protocol):
    def take(self, active: Sequence[jobs.JobRow]) -> None: ...

    def dismiss(self) -> None:
        """Make a `take` that is in progress return soon."""

    def close(self) -> None: ...


class Watch:
    """Times silence on this process's clock, so that hosts' clocks need not agree."""

    def __init__(self, service: Service) -> None:
        self._database = service.database
        self._first_seen: dict[tuple[str, float], float] = {}

    def active_jobs(self) -> Sequence[jobs.JobRow]:
        # A failure forgets what was seen: no worker could report to a database that was down.
        before, self._first_seen = self._first_seen, {}
        with self._database.read() as connection:
            active = jobs.active(connection)
        now = time.monotonic()
        for job in active:
            if job.status == "running":
                beat = job.id, job.heartbeat
                self._first_seen[beat] = before.get(beat, now)
                if now - self._first_seen[beat] >= SILENCE_SECONDS:
                    with self._database.write() as connection:
                        jobs.rescue(connection, job)
        return active


def _dispatch(service: Service, taker: Taker, stop: threading.Event) -> None:
    watch, pause, last_fault = Watch(service), 0.0, None
    while not stop.wait(pause):
        pause = RETRY_SECONDS
        try:
            taker.take(watch.active_jobs())
            pause, last_fault = POLL_SECONDS, None
        except (Unavailable, OSError) as error:
            if last_fault != (last_fault := str(error)):
                logger.warning("Jobs are waiting: %s", error)
        except Exception as error:
            log_failure(logger, "Dispatching", error)


def _taker(service: Service) -> Taker:
    if not service.settings.redis_url:
        return LocalWorker(service)
    from workers.redis_queue import RedisHandover

    return RedisHandover(service)


@contextlib.contextmanager
def dispatching(service: Service) -> Iterator[None]:
    """Call it from the main thread. A job that runs here is handed back to the queue at the end."""
    taker, stop = _taker(service), threading.Event()
    thread = threading.Thread(target=_dispatch, args=(service, taker, stop), daemon=True)
    # Uvicorn raises SIGTERM again once it has shut down, which would skip what follows.
    handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    thread.start()
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        stop.set()
        taker.dismiss()
        thread.join()
        taker.close()
