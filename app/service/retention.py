"""Erase readings that are older than their collection's `retention`, and what holds them."""

import time

from sqlalchemy import Connection

from app.service import erasure
from app.service.collection import Collection
from app.service.core import Service
from app.store import expiry, scrubs
from app.store import series as series_store
from app.store.series import Series
from app.timeline import DAY

# Series a transaction. Writers wait for it, so it is short.
BATCH = 50
# Expiry costs a refit, so it moves in strides: this share of the retention, and at most a day.
STRIDE_SHARE = 0.05
# Readings expire every day, and a large store should not hold up its writers that often.
REWRITE_SECONDS = 7 * DAY


def expire_readings(service: Service, collection: Collection) -> int:
    """Count the series that lost readings. It is one query when nothing is due."""
    with service.database.read() as connection:
        is_due = bool(_due(connection, collection, _cutoff(collection)))
    count = 0
    while is_due:
        with service.writing(collection.name) as (connection, current):
            cutoff = _cutoff(current)
            members = series_store.by_ids(connection, current.id, _due(connection, current, cutoff))
            if members and cutoff is not None:
                _expire(connection, current, list(members.values()), cutoff)
        count, is_due = count + len(members), len(members) == BATCH
    if count:
        service.histories.clear()
        scrubs.attempt(service.database)
    return count


def _cutoff(collection: Collection) -> float | None:
    if (retention := collection.spec.retention) is None or retention >= (now := time.time()):
        return None
    stride = min(STRIDE_SHARE * retention, DAY)
    return (now - retention) // stride * stride


def _due(connection: Connection, collection: Collection, cutoff: float | None) -> list[int]:
    if cutoff is None:
        return []
    step = collection.spec.step
    return [
        *expiry.reaching_before(connection, collection.id, step=step, seconds=cutoff, limit=BATCH)
    ]


def _expire(
    connection: Connection, collection: Collection, members: list[Series], cutoff: float
) -> None:
    for series in members:
        _trim(connection, collection, series, cutoff)
    # Even if no stored window held these readings, a fit may have learned from them.
    erasure.unlearn(connection, collection.row)
    scrubs.request(connection, rewrite_within=REWRITE_SECONDS)


def _trim(connection: Connection, collection: Collection, series: Series, cutoff: float) -> None:
    kept = collection.slot_at(series, int(cutoff))
    # A window holds its context's shape. A forecast holds only the reading that it starts from.
    context = max(collection.spec.context, collection.serving.context)
    expiry.drop_windows(connection, series.key, before_origin=kept + context)
    if (first := expiry.drop_readings(connection, series, kept)) is None:
        series_store.erase(connection, series.key)
        return
    expiry.drop_forecasts(connection, series.key, last_origin=first)
    expiry.drop_exclusions(connection, series.key, over_by=cutoff)
    version = collection.row.version
    series_store.change(connection, series.key, first_slot=first, screen=None, version=version)
