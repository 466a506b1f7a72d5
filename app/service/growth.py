"""Keep a collection's memory in bounds, and its corrector up with the evidence."""

import time

import numpy as np
from sqlalchemy import Connection

from app import limits
from app.correction.windows import Frame
from app.memory.eviction import choose_evictions
from app.service import admission
from app.service import jobs as job_service
from app.service.collection import Collection
from app.service.core import Service
from app.store import collections, correctors, forecasts, jobs, scrubs, windows

# Evidence must grow by these shares before a job is worth its cost.
BACKFILL_GROWTH, REFIT_GROWTH = 0.1, 0.25
FEWEST_NEW_WINDOWS = 150
# Of windows in the memory and early ones together. Fewer leave too few to hold out.
FIRST_FIT_WINDOWS = 80
# An import comes in many requests, so a backfill waits for a pause, or until it has waited long.
QUIET_SECONDS, PATIENCE_SECONDS = 3, 300
RETRY_SECONDS = 600
# Eviction goes this far under the cap, so that it runs seldom.
EVICTED_TO = 0.98


def evict(service: Service, name: str) -> None:
    with service.reading(name) as (connection, collection):
        cap, lineage = collection.spec.memory_cap, collection.serving.lineage
        if windows.count(connection, collection.id, lineage) <= cap:
            return
        rows = windows.outlines(connection, collection.id, lineage)
    ids, series, _, ends, lows, peaks = map(np.array, zip(*rows, strict=True))
    kept = max(int(EVICTED_TO * cap), 1)
    doomed = ids[choose_evictions(series=series, ends=ends, lows=lows, peaks=peaks, cap=kept)]
    with service.writing(name, durable=False) as (connection, collection):
        windows.remove(connection, doomed.tolist())
        collections.change(connection, collection.id, removals=collection.row.removals + 1)


def expire(service: Service, collection: Collection) -> None:
    with service.database.write(durable=False) as connection:
        collections.hold(connection, collection.id)
        forecasts.expire(connection, collection.id, keep=collection.spec.forecast_cap)
        windows.remove_unobserved(connection, collection.id, keep=collection.spec.memory_cap // 10)


def needs_backfill(collection: Collection) -> bool:
    row, frame = collection.row, collection.frame
    new = row.slots_written - row.slots_backfilled
    return new >= max(BACKFILL_GROWTH * row.slots_backfilled, frame.horizon)


def needs_fit(collection: Collection) -> bool:
    row = collection.row
    new = row.windows_admitted - row.windows_fitted
    basis = min(row.windows_fitted, collection.spec.memory_cap)
    grown = new >= max(REFIT_GROWTH * basis, FEWEST_NEW_WINDOWS)
    return grown or row.erased_at is not None or not collection.serving.matches(collection.spec)


def slots_to_fit(frame: Frame) -> int:
    """About how long a lone series must be for a first fit."""
    origins = FIRST_FIT_WINDOWS * admission.least_stride(frame)
    return admission.shortest_context(frame.context) + origins + frame.horizon


def request_due_job(service: Service, collection: Collection) -> None:
    """Queue a fit or a backfill if one is due, none is active, and the last did not just fail."""
    kind = "fit" if needs_fit(collection) else "backfill" if needs_backfill(collection) else None
    if kind is None:
        return
    with service.database.read() as connection:
        if not _may_start(connection, collection):
            return
    with service.writing(collection.name, durable=False) as (connection, current):
        if (needs_fit(current) or needs_backfill(current)) and _may_start(connection, current):
            job_service.request(connection, current.id, kind)


def _may_start(connection: Connection, collection: Collection) -> bool:
    now, row = time.time(), collection.row
    recent = jobs.newest(connection, limit=5, collection_names=[collection.name])
    if any(job.status in jobs.ACTIVE for job in recent):
        return False
    last_ended = recent[0].finished if recent else row.created
    if recent and recent[0].status != "succeeded" and now - last_ended < RETRY_SECONDS:
        return False
    return now - row.written_at >= QUIET_SECONDS or now - last_ended >= PATIENCE_SECONDS


def enforce_erasure(service: Service, collection: Collection) -> None:
    """Retire a corrector that learned from erased readings and has not been replaced in time."""

    def is_overdue(current: Collection) -> bool:
        since = current.row.erased_at
        return since is not None and time.time() - since > limits.ERASURE_DEADLINE_SECONDS

    if collection.row.corrector_id is not None and is_overdue(collection):
        with service.writing(collection.name) as (connection, current):
            if is_overdue(current):
                correctors.retire(connection, current.id)
                scrubs.request(connection)
