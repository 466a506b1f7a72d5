"""Erase readings that are older than their collection's `retention`, and what holds them."""

import time
from itertools import batched

from sqlalchemy import Connection

from app.formats.counters import Recent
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
ANY_SLOT = 2**62


def expire_readings(service: Service, collection: Collection) -> int:
    """Count the series that lost readings. It is one query when nothing is due."""
    with service.database.read() as connection:
        is_due = bool(_due(connection, collection, _cutoff(collection)))
    count = 0
    while is_due:
        with erasure.erasing(service, collection.name) as (connection, current):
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
    first = expiry.drop_readings(connection, series, kept)
    step_ms = collection.spec.step * 1000
    totals = _totals_from(series, kept * step_ms)
    if first is None and not totals:
        series_store.erase(connection, series.key)
        return
    if first is not None and series.last_counter and not totals:
        # A stale marker, or later totals would be taken for a gauge's readings.
        totals = (first * step_ms, None)
    expiry.drop_forecasts(connection, series.key, last_origin=ANY_SLOT if first is None else first)
    expiry.drop_exclusions(connection, series.key, over_by=cutoff)
    span = {"first_slot": 0, "last_slot": -1} if first is None else {"first_slot": first}
    version = collection.row.version
    series_store.change(
        connection, series.key, **span, last_counter=totals or None, screen=None, version=version
    )


def _totals_from(series: Series, since_ms: int) -> Recent:
    samples = batched(series.last_counter or (), 2, strict=True)
    return tuple(each for sample in samples if sample[0] >= since_ms for each in sample)
