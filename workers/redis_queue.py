"""Run jobs on RQ workers. Redis holds only the ids of rows that can start, and may lose them."""

import contextlib
import logging
import signal
import sys
import time
from collections.abc import Sequence

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer

from app.errors import InvalidInput, Unavailable
from app.service.core import Service
from app.store import jobs
from workers.child import LINGER_SECONDS, Child
from workers.runner import run_job

logger = logging.getLogger(__name__)

QUEUE = "aftercast"
TIMEOUT_SECONDS = 5
RECONNECT_SECONDS = 2


def _queue(service: Service) -> Queue:
    if not (url := service.settings.redis_url):
        raise InvalidInput("A worker needs AFTERCAST_REDIS_URL. Without it the server runs jobs.")
    try:
        redis = Redis.from_url(
            url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS
        )
    except ValueError:
        raise InvalidInput("AFTERCAST_REDIS_URL must look like redis://host:6379/0.") from None
    return Queue(QUEUE, connection=redis, serializer=JSONSerializer)


class RedisHandover:
    """Keeps on the queue an entry for every job that can start. One too many does no harm."""

    def __init__(self, service: Service) -> None:
        self._queue = _queue(service)

    def take(self, active: Sequence[jobs.JobRow]) -> None:
        if not (ready := jobs.startable(active)):
            return
        try:
            waiting = set(self._queue.job_ids)
            for job in ready:
                if job.id not in waiting:
                    self._queue.enqueue_call(
                        run_job, job_id=job.id, timeout=-1, result_ttl=0, failure_ttl=3600
                    )
        except RedisError as error:
            raise Unavailable(f"Redis failed: {error}") from error

    def dismiss(self) -> None:
        """Its jobs run elsewhere, and go on."""

    def close(self) -> None:
        self._queue.connection.close()


def _warn_if_unknown(service: Service, job_id: str) -> None:
    with service.database.read() as connection:
        if jobs.get(connection, job_id) is None:
            logger.warning("Job %s is not in this database. Is it the one the server uses?", job_id)


def _migrate_when_up(service: Service) -> None:
    while True:
        try:
            return service.database.migrate()
        except Unavailable as error:
            logger.warning("Jobs are waiting: %s", error)
            time.sleep(RECONNECT_SECONDS)


def work(service: Service) -> None:
    """Take jobs until SIGTERM or SIGINT, which hand the job in progress back to the queue."""
    queue, child = _queue(service), Child()

    class Claim(Job):
        def perform(self) -> None:
            """What to run is read from the row, whatever function the entry names."""
            try:
                if not run_job(service, self.id, child.perform):
                    _warn_if_unknown(service, self.id)
            except Unavailable as error:
                logger.warning("Job %s is waiting: %s", self.id, error)

    class Worker(SimpleWorker):
        max_connection_wait_time = RECONNECT_SECONDS

        def handle_warm_shutdown_request(self) -> None:
            child.is_dismissed = True

        def set_shutdown_requested_date(self) -> None:
            """A signal must not wait on Redis, or fail with it."""

        def subscribe(self) -> None:
            """Jobs are cancelled through their rows, so it takes no commands."""

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.closing(child), contextlib.suppress(StopRequested, KeyboardInterrupt):
        _migrate_when_up(service)
        while not child.is_dismissed:
            try:
                worker = Worker([queue], job_class=Claim, serializer=JSONSerializer)
                worker.work(max_idle_time=LINGER_SECONDS, logging_level="WARNING")
            except RedisError as error:
                logger.warning("Jobs are waiting: Redis failed: %s", error)
                time.sleep(RECONNECT_SECONDS)
            child.close_if_idle()
