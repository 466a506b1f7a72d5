"""Run one job: claim it, keep its row current, and record how it ended."""

import logging
import threading
import time
import traceback
from typing import Any

from app.errors import AftercastError, Unavailable
from app.service.core import Service
from app.store import jobs
from workers.tasks import TASKS

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0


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


def run_job(service: Service, job_id: str) -> bool:
    """False if the job is not there to be claimed."""
    with service.database.write() as connection:
        job = jobs.claim(connection, job_id)
    if job is None:
        return False
    heartbeat = _Heartbeat(service, job)
    ending: dict[str, Any]
    try:
        result = TASKS[job.kind](service, job, heartbeat.progress)
        ending = {"status": "succeeded", "progress": 1.0, "result": result}
    except _Cancelled:
        return True
    except AftercastError as error:
        if isinstance(error, Unavailable) and job.attempts < jobs.MAX_ATTEMPTS:
            ending = {"status": "queued"}
        else:
            ending = {"status": "failed", "error": str(error)}
    except Exception as error:
        # Its message could hold values, so only its kind and place are logged.
        kind, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        logger.error("Job %s failed with %s.\n%s", job.id, kind, where)
        ending = {"status": "failed", "error": f"It failed with {kind}. See the worker's log."}
    finally:
        heartbeat.stop()
    with service.database.write() as connection:
        finished = None if ending["status"] == "queued" else time.time()
        jobs.report(connection, job, finished=finished, **ending)
    return True


def run_next(service: Service) -> bool:
    """Run the oldest job that can start. False if there is none."""
    with service.database.read() as connection:
        queued = jobs.queued(connection)
    return any(run_job(service, job.id) for job in queued)
