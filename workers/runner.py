"""Run one job: claim it, keep its row current, and record how it ended."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from app.errors import AftercastError, Unavailable
from app.logs import log_failure
from app.service.core import Service
from app.store import jobs
from workers.tasks import TASKS, GaveWay
from workers.training.examples import Progress

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
# How long the end of a job waits for a database that is down. After that the job is run again.
RECORDING_SECONDS = 20

Ending = dict[str, Any]  # the columns that the job's row is left with
Perform = Callable[[Service, jobs.JobRow, Progress], Ending]


class _Cancelled(BaseException):
    """Not an Exception, so that no task's own error handling swallows it."""


class _Heartbeat:
    """Writes a job's progress, and hears from the same write that it has been cancelled."""

    def __init__(self, service: Service, job: jobs.JobRow) -> None:
        self._service, self._job = service, job
        self._done, self._cancelled = 0.0, False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def progress(self, done: float) -> None:
        if self._cancelled:
            raise _Cancelled
        self._done = max(self._done, round(float(done), 3))

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _beat(self) -> None:
        while not self._stop.wait(HEARTBEAT_SECONDS):
            try:
                with self._service.database.write(durable=False) as connection:
                    self._cancelled = not jobs.report(connection, self._job, progress=self._done)
            except Unavailable as error:
                logger.warning("Job %s could not report: %s", self._job.id, error)


def perform_here(service: Service, job: jobs.JobRow, progress: Progress) -> Ending:
    try:
        result = TASKS[job.kind](service, job, progress)
    except GaveWay as pause:
        return jobs.handed_back(job) | {"progress": pause.done}
    except Unavailable as error:
        return jobs.retried(job, str(error))
    except AftercastError as error:
        return jobs.failed(str(error))
    except Exception as error:
        log_failure(logger, f"Job {job.id}", error)
        return jobs.failed(f"It failed with {type(error).__name__}. See the worker's log.")
    return {"status": "succeeded", "progress": 1.0, "result": result, "finished": time.time()}


def run_job(service: Service, job_id: str, perform: Perform = perform_here) -> bool:
    """False if the job is not there to be claimed."""
    with service.database.write() as connection:
        job = jobs.claim(connection, job_id)
    if job is None:
        return False
    heartbeat = _Heartbeat(service, job)
    try:
        _record(service, job, perform(service, job, heartbeat.progress))
    except _Cancelled:
        pass
    finally:
        heartbeat.stop()
    return True


def _record(service: Service, job: jobs.JobRow, ending: Ending) -> None:
    deadline = time.monotonic() + RECORDING_SECONDS
    while True:
        try:
            with service.database.write() as connection:
                jobs.report(connection, job, **ending)
            return
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(HEARTBEAT_SECONDS)


def run_next(service: Service, perform: Perform = perform_here) -> bool:
    """Run the oldest job that can start. False if there is none."""
    with service.database.read() as connection:
        ready = jobs.startable(jobs.active(connection))
    return any(run_job(service, job.id, perform) for job in ready)
