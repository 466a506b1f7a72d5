"""Take in readings and outcomes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from app import limits
from app.arrays import Floats
from app.errors import InvalidInput, NotFound, TooLarge
from app.service.collection import Collection
from app.service.core import Service
from app.service.draft import Draft, draw_up, keys_of
from app.service.forecast_ids import ForecastKey, parse_forecast_id, series_of, unknown_forecast
from app.service.segments import Segment
from app.store import blocks, collections, deliveries, pending
from app.store import series as series_store


@dataclass(frozen=True)
class Outcome:
    forecast_id: str
    values: Floats


@dataclass(frozen=True)
class Receipt:
    accepted: int  # readings that had a value
    changed: int  # slots that were filled or revised
    blocked: int = 0  # series that were passed over, because they were erased for good
    unknown: int = 0  # outcomes that were passed over, because their series is not there
    duplicate: bool = False  # the delivery had been applied before


def add_readings(
    service: Service, name: str, segments: Sequence[Segment], *, delivery: str | None = None
) -> Receipt:
    """Store readings durably, all or none. A `delivery` is applied once, however often it comes."""
    return observe(service, name, lambda *_: segments, delivery)


def add_outcomes(
    service: Service, name: str, outcomes: Sequence[Outcome], *, delivery: str | None = None
) -> Receipt:
    keys = [_key_of(outcome, index) for index, outcome in enumerate(outcomes)]
    segments: list[Segment] = []

    def as_segments(connection: Connection, collection: Collection) -> list[Segment]:
        members = series_of(connection, collection.id, keys)
        for series, key, outcome in zip(members, keys, outcomes, strict=True):
            # One person's erasure must not cost the others in a batch their outcomes.
            if series:
                # Nulls may stand for steps that are still to come.
                filled = np.flatnonzero(~np.isnan(outcome.values)).max(initial=-1) + 1
                start = collection.time_of(series, key.origin)
                segments.append(Segment(series.name, outcome.values[:filled], start, on_grid=True))
        if outcomes and not segments:
            raise unknown_forecast(outcomes[0].forecast_id)
        return segments

    receipt = observe(service, name, as_segments, delivery)
    return receipt if receipt.duplicate else replace(receipt, unknown=len(outcomes) - len(segments))


def _key_of(outcome: Outcome, index: int) -> ForecastKey:
    try:
        return parse_forecast_id(outcome.forecast_id)
    except NotFound:
        raise InvalidInput(f"outcomes[{index}].forecast_id is not a forecast's id.") from None


def observe(
    service: Service,
    name: str,
    segments_of: Callable[[Connection, Collection], Sequence[Segment]],
    delivery: str | None,
) -> Receipt:
    with (
        service.metrics.stages.labels("readings").time(),
        service.writing(name) as (connection, collection),
    ):
        if delivery and not deliveries.is_first(connection, collection.id, delivery):
            return Receipt(0, 0, duplicate=True)
        draft = draw_up(connection, collection, segments_of(connection, collection))
        changed = save(service, connection, collection, draft)
    service.histories.publish(collection, draft)
    return Receipt(draft.accepted, changed, len(draft.blocked))


def save(service: Service, connection: Connection, collection: Collection, draft: Draft) -> int:
    """Write a draft within `Service.writing`, and count the slots that it changed."""
    if new := len(draft.after.keys() - draft.before.keys()):
        _check_room(service, connection, collection, new)
    for name in draft.changes:
        draft.after[name].version = collection.row.version
    members = list(draft.after.values())
    series_store.save(connection, collection.id, members)
    keys = keys_of(list(draft.blocks), members)
    blocks.save(connection, dict(zip(keys, draft.blocks.values(), strict=True)))
    pending.reopen(connection, _revisions(collection, draft))
    if changed := sum(len(change.slots) for change in draft.changes.values()):
        written = collection.row.slots_written + changed
        collections.change(connection, collection.id, slots_written=written, written_at=time.time())
    service.metrics.readings.inc(draft.accepted)
    return changed


def _check_room(service: Service, connection: Connection, collection: Collection, new: int) -> None:
    limit = service.settings.max_live_series
    if series_store.count_live(connection, collection.id) + new > limit:
        raise TooLarge(
            f"The collection is at its limit of {limit} live series. A series stops counting "
            f"{limits.IDLE_SECONDS // 3600} hours after its last reading."
        )


def _revisions(collection: Collection, draft: Draft) -> list[tuple[int, int, int]]:
    """The changed ranges that may already have been scored. See `pending.due`."""
    now, revisions = time.time(), []
    for name, change in draft.changes.items():
        if (was := draft.before.get(name)) is None:
            continue
        first = int(change.slots[0])
        reached = first <= was.last_slot
        if first <= was.closed_slot or (reached and collection.time_of(was, first + 1) <= now):
            revisions.append((was.key, first, int(change.slots[-1])))
    return revisions
