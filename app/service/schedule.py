"""Forecast each scheduled collection's live series, once across replicas.

A process takes a lease on a collection while it has series due. What is due is read from the
outlooks, so when a process dies, another carries on where it stopped.
"""

import logging
import math
import threading
import time
from collections.abc import Iterator

from app.errors import NotFound, Unavailable
from app.logs import log_failure
from app.service.collection import Collection
from app.service.core import Service
from app.service.correcting import warm_readings
from app.service.outlooks import interval, live_origin, refresh, settings_digest
from app.service.predicting import stale_seconds
from app.store import collections, outlooks
from app.store.database import chunked

logger = logging.getLogger(__name__)

# Small, since a request may wait for one batch's turn at the backbone and at the database.
BATCH = 32
LEASE_SECONDS = 60
SHORTEST_PAUSE, LONGEST_PAUSE = 1, 15
# It rests this share of what a batch took, which leaves requests and upkeep their time.
REST = 1.0


def due(service: Service, collection: Collection) -> list[int]:
    """The live series that need a forecast, those that have waited longest first."""
    spec, now, digest = collection.spec, time.time(), settings_digest(collection)
    every, warm = interval(spec) // spec.step, warm_readings(collection.frame.context)
    with service.database.read() as connection:
        since = now - stale_seconds(spec.step)
        rows = outlooks.progress(connection, collection.id, step=spec.step, since=since)
    waiting = []
    for row in rows:
        origin = live_origin(spec, row, now)
        last = row.origin if row.settings == digest else -math.inf
        if origin - last >= every and origin - row.first_slot >= warm:
            waiting.append((last, row.id))
    return [key for _, key in sorted(waiting)]


def run(service: Service, name: str) -> Iterator[int]:
    """Forecast what is due, unless another process is at it. Yields the size of each batch."""
    with service.reading(name) as (_, collection):
        lease = collection.row.scheduled_at

    def move_lease(until: float) -> bool:
        nonlocal lease
        with service.database.write(durable=False) as connection:
            if moved := outlooks.move_lease(connection, collection.id, seen=lease, until=until):
                lease = until
        return moved

    if lease > time.time() or not (waiting := due(service, collection)):
        return
    # A lease never goes back to an earlier value, so if it can be moved, `waiting` still holds.
    if not move_lease(time.time() + LEASE_SECONDS):
        return
    try:
        for batch in chunked(waiting, BATCH):
            is_running_out = lease - time.time() < LEASE_SECONDS * 2 / 3
            if is_running_out and not move_lease(time.time() + LEASE_SECONDS):
                return
            refresh(service, name, batch)
            yield len(batch)
    finally:
        move_lease(time.time())


class Scheduler:
    """One thread, which gives each collection a batch in turn."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._runs: dict[str, Iterator[int]] = {}
        self._next_look: dict[str, float] = {}
        self._listed_at = -math.inf

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._stop.wait(0 if self._runs else SHORTEST_PAUSE):
            try:
                self._begin_runs()
                for name in list(self._runs):
                    self._advance(name)
            except NotFound:
                pass  # the collection was deleted meanwhile
            except Unavailable as error:
                logger.warning("The schedule is waiting: %s", error)
            except Exception as error:
                log_failure(logger, "The schedule", error)
        self._runs.clear()  # which gives up their leases

    def _begin_runs(self) -> None:
        service, now = self._service, time.monotonic()
        if now - self._listed_at < SHORTEST_PAUSE:
            return
        self._listed_at = now
        with service.database.read() as connection:
            rows = [row for row in collections.every(connection) if row.spec.get("schedule")]
            views = [service.view(connection, row) for row in rows]
        self._next_look = {view.name: self._next_look.get(view.name, now) for view in views}
        for view in views:
            if view.name not in self._runs and self._next_look[view.name] <= now:
                self._next_look[view.name] = now + min(view.spec.step / 10, LONGEST_PAUSE)
                self._runs[view.name] = run(service, view.name)

    def _advance(self, name: str) -> None:
        if self._stop.is_set():
            return
        began, batches = time.monotonic(), self._runs.pop(name)
        if next(batches, None):
            self._runs[name] = batches
        self._stop.wait(REST * (time.monotonic() - began))
