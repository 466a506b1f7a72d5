"""Windows from before a series had a full context. The memory has none, but a fit can use them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats, Ints
from app.memory.eviction import fair_shares
from app.service import admission, growth
from app.service.collection import Collection
from app.service.core import Service
from app.service.targets import Target
from app.store import series as series_store
from app.store.series import Series
from workers.backfill import closed_stop, eligible, spread

# A series that is longer than this many contexts gives none. They would say little of it today,
# and would stretch the span of time whose newest part is held out.
YOUNG_FOR = 8


def can_fit_young(connection: Connection, collection: Collection) -> bool:
    """Whether a collection has enough to fit on, though its memory is too small to ask for it."""
    row = collection.row
    if row.corrector_id is not None and row.windows_fitted >= growth.FEWEST_NEW_WINDOWS:
        return False
    *_, claims = _young_series(connection, collection)
    return row.windows_admitted + int(claims.sum()) >= growth.FIRST_FIT_WINDOWS


def early_windows(
    service: Service, collection: Collection, budget: int
) -> Iterator[tuple[Target, Floats]]:
    """Up to `budget` of them with their outcomes, shared fairly among the series."""
    frame = collection.frame
    shortest = replace(frame, context=admission.shortest_context(frame.context))
    with service.database.read() as connection:
        members, spans, claims = _young_series(connection, collection)
    shares = fair_shares(claims, budget)
    for series, span, share in zip(members, spans.tolist(), shares.tolist(), strict=True):
        if not share:
            continue
        start = series.first_slot
        with service.database.read() as connection:
            record = collection.record(connection, series, start, start + span)
        origins = spread(start + eligible(record, shortest), share, frame, series.key)
        for origin in origins.tolist():
            history, later = np.split(record, [origin - start])
            target = Target(series, origin, collection.time_of(series, origin), history)
            yield target, later[: frame.horizon]


def _young_series(
    connection: Connection, collection: Collection
) -> tuple[list[Series], Ints, Ints]:
    """They, the slots that their early windows span, and how many those are if none has a gap."""
    frame = collection.frame
    members = [
        series
        for series in series_store.every(connection, collection.id)
        if not series.is_empty and series.last_slot - series.first_slot < YOUNG_FOR * frame.context
    ]
    spans = np.array([closed_stop(collection, s) - s.first_slot for s in members], np.int64)
    spans = spans.clip(max=frame.context + frame.horizon - 1)
    origins = (spans - admission.shortest_context(frame.context) - frame.horizon + 1).clip(0)
    return members, spans, -(-origins // admission.least_stride(frame))
