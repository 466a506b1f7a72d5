"""The work that follows from readings and forecasts, done off the request path."""

import logging
import threading
import time
from collections.abc import Callable, Hashable

from app import limits
from app.errors import NotFound, Unavailable
from app.logs import log_failure
from app.service import calibrating, growth, jobs, retention, settle
from app.service.collection import Collection
from app.service.core import Service
from app.store import collections, deliveries, scrubs
from app.store import jobs as job_store
from app.store import series as series_store
from app.timeline import DAY

logger = logging.getLogger(__name__)

INTERVAL_SECONDS = 1.0


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._done_at: dict[Hashable, float] = {}
        self._versions: dict[int, int] = {}
        self._slots_written: dict[int, int] = {}
        self._uncalibrated: set[int] = set()
        self._unbounded: set[int] = set()

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            began = time.monotonic()
            self._attempt(self._round)
            # It shares the interpreter with requests, so it rests in step with what it took.
            pause = min(max(INTERVAL_SECONDS, 2 * (time.monotonic() - began)), 10)

    def _attempt(self, task: Callable[..., None], *arguments: object) -> None:
        try:
            task(*arguments)
        except NotFound:
            pass  # the collection was deleted meanwhile
        except Unavailable as error:
            logger.warning("Upkeep is waiting: %s", error)
        except Exception as error:
            log_failure(logger, "Upkeep", error)

    def _every(self, seconds: float, key: Hashable) -> bool:
        now = time.monotonic()
        if due := now - self._done_at.get(key, -seconds) >= seconds:
            self._done_at[key] = now
        return due

    def _round(self) -> None:
        service = self._service
        with service.database.read() as connection:
            views = [service.view(connection, row) for row in collections.every(connection)]
        service.forget({view.id for view in views})
        for view in views:
            self._attempt(self._tend, view)
        if self._every(5, "scrub"):
            scrubs.attempt(service.database)
        if self._every(10, "jobs"):
            with service.database.write(durable=False) as connection:
                job_store.expire(connection)
                deliveries.expire(connection)

    def _tend(self, collection: Collection) -> None:
        service, name, key = self._service, collection.name, collection.id
        first_sight = key not in self._versions
        changed = self._versions.get(key) != collection.row.version
        self._versions[key] = collection.row.version
        is_live = time.time() - collection.row.written_at < limits.IDLE_SECONDS
        if first_sight and is_live:
            service.learned(collection)
        # The clock closes slots too, so an unchanged collection is looked at now and then.
        settled = (changed or self._every(30, ("settle", key))) and settle.settle(service, name)
        slots = collection.row.slots_written
        if settled or self._slots_written.setdefault(key, slots) != slots:
            self._slots_written[key] = slots
            self._uncalibrated.add(key)
        if key in self._uncalibrated and self._every(3, ("calibrate", key)):
            self._uncalibrated.discard(key)
            calibrating.calibrate(service, name)
        if changed:
            self._unbounded.add(key)
        if key in self._unbounded and self._every(5, ("bounds", key)):
            self._unbounded.discard(key)
            growth.evict(service, name)
            growth.expire(service, collection)
            with service.database.read() as connection:
                service.fleet_sizes[key] = series_store.count_live(connection, key)
        if self._every(60, ("retention", key)):
            retention.expire_readings(service, collection)
        growth.enforce_erasure(service, collection)
        growth.request_due_job(service, collection)
        self._tend_memory(name, key)

    def _tend_memory(self, name: str, key: int) -> None:
        service = self._service
        if (learned := service.memories.get(key)) is None:
            return
        if time.monotonic() - learned.used_at > limits.IDLE_SECONDS:
            service.memories.pop(key, None)
            return
        with service.reading(name) as (_, collection):
            pass
        learned, serving = service.learned(collection, fresh=True), collection.serving
        is_outdated = service.backbone(serving.backbone).identity != serving.identity
        # Once a day at most, since a fit may not cure either.
        if (is_outdated or not learned.warm()) and self._every(DAY, ("refit", key)):
            jobs.request_fit(service, name)
