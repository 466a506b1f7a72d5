"""Turn stored history into memory: forecast past windows, and keep them with their outcomes."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from app.arrays import Floats, Ints
from app.correction.windows import Frame
from app.memory.eviction import fair_shares
from app.service import admission, growth, screening
from app.service.collection import Collection
from app.service.core import Service
from app.service.spec import Serving
from app.service.targets import Target, as_queries, run_backbone
from app.store import collections, windows
from app.store import series as series_store
from app.store.series import Series
from workers.training.examples import Progress

BUDGET = 20_000  # windows, shared fairly among a collection's series
NEWEST_SLOTS = 50_000  # of each series
MOST_SCREENS = 500
BATCH = 64
GOLDEN, SILVER = (5**0.5 - 1) / 2, 2**0.5 - 1


class _Outdated(Exception):
    """A series was erased, or a range excluded, after its record had been read."""


def backfill(service: Service, name: str, serving: Serving, progress: Progress) -> int:
    """Add windows under `serving`, which may not be in use yet, and count them."""
    while True:
        try:
            return _backfill(service, name, serving, progress)
        except _Outdated:
            continue


def _backfill(service: Service, name: str, serving: Serving, progress: Progress) -> int:
    with service.writing(name) as (connection, in_use):
        series_store.begin_filling(connection, in_use.id)
        members = series_store.every(connection, in_use.id)
    collection = replace(in_use, serving=serving)
    if serving != in_use.serving:
        members = [replace(series, filling_slot=series.first_slot) for series in members]

    frame = collection.frame
    spans = np.array([series.last_slot + 1 - series.first_slot for series in members], np.int64)
    origins = (np.minimum(spans, NEWEST_SLOTS) - frame.context - frame.horizon + 1).clip(0)
    claims = -(-origins // admission.least_stride(frame))
    shares = fair_shares(claims, min(BUDGET, collection.spec.memory_cap))
    planned = _planned(service, collection, members, shares, lambda done: progress(0.95 * done))
    added = 0
    while batch := list(islice(planned, BATCH)):
        added += _add(service, collection, batch)

    with service.writing(name) as (connection, current):
        # A rebuild may yet be called off, and the memory in use still lacks these windows.
        if serving == current.serving:
            series_store.change_all(connection, in_use.id, filling_slot=None)
        collections.change(connection, in_use.id, slots_backfilled=in_use.row.slots_written)
    growth.evict(service, name)
    for series in screening.outdated(current, members)[:MOST_SCREENS]:
        screening.refresh(service, current, series)
        progress(0.95)
    return added


def _planned(
    service: Service,
    collection: Collection,
    members: Sequence[Series],
    shares: Ints,
    progress: Progress,
) -> Iterator[tuple[Target, Floats]]:
    """Each window to add, with its outcome."""
    frame, done = collection.frame, 0
    for series, share in zip(members, shares.tolist(), strict=True):
        if share and series.filling_slot is not None:
            stop = closed_stop(collection, series)
            start = max(series.first_slot, stop - NEWEST_SLOTS)
            with service.database.read() as connection:
                record = collection.record(connection, series, start, stop)
                known = windows.origins(connection, series.key, collection.serving.lineage)
            origins = spread(start + eligible(record, frame), share, frame, series.key)
            origins = origins[origins >= series.filling_slot - frame.horizon]
            origins = _apart_from(origins, np.array(known, np.int64), admission.least_stride(frame))
            for count, origin in enumerate(origins.tolist()):
                at = origin - start
                history = record[max(at - frame.lookback, 0) : at]
                target = Target(series, origin, collection.time_of(series, origin), history)
                yield target, record[at : at + frame.horizon]
                progress((done + share * count / len(origins)) / shares.sum())
        done += share


def closed_stop(collection: Collection, series: Series) -> int:
    """The slot after the newest one that is over."""
    clock_closed = collection.slot_at(series, time.time()) - 1
    return min(series.last_slot, max(series.closed_slot, clock_closed)) + 1


def eligible(record: Floats, frame: Frame) -> Ints:
    """The places in a record where a window could have been served, and could join the memory."""
    seen = np.concatenate([[0], np.cumsum(~np.isnan(record))])
    at = np.arange(frame.context, len(record) - frame.horizon + 1)
    return at[
        (seen[at] > seen[at - 1])
        & (seen[at] - seen[at - frame.context] >= admission.CONTEXT_SHARE * frame.context)
        & (seen[at + frame.horizon] - seen[at] >= admission.OUTCOME_SHARE * frame.horizon)
    ]


def spread(origins: Ints, share: int, frame: Frame, series_key: int) -> Ints:
    """An even sample that walks through the times of day, and that a larger one contains.

    Each series gets another, or a fleet with few windows each would have them all at one time.
    """
    count = min(share, -(-len(origins) // admission.least_stride(frame)))
    return np.sort(origins[np.argsort((origins * GOLDEN + series_key * SILVER) % 1)[:count]])


def _apart_from(origins: Ints, known: Ints, stride: int) -> Ints:
    near = known.searchsorted(origins + stride) - known.searchsorted(origins - stride, side="right")
    return origins[near == 0]


def _add(service: Service, collection: Collection, batch: list[tuple[Target, Floats]]) -> int:
    targets = [target for target, _ in batch]
    frozen = run_backbone(service, collection, targets, collection.frame.horizon)
    queries = as_queries(collection, targets, frozen)
    rows = []
    for place in np.flatnonzero(np.isfinite(frozen).all(axis=(1, 2))).tolist():
        target, truth = batch[place]
        row = admission.window_row(collection, queries, place, target.origin)
        frozen_here, deviation = queries.frozen[place], row["deviation"]
        if columns := admission.outcome_columns(
            frozen=frozen_here, deviation=deviation, truth=truth
        ):
            rows.append(row | columns)

    with service.writing(collection.name, durable=False) as (connection, current):
        if (current.id, current.row.erasures) != (collection.id, collection.row.erasures):
            raise _Outdated
        version = current.row.version
        members = series_store.by_ids(connection, current.id, list({r["series_id"] for r in rows}))
        for row in rows:
            # An outcome that was revised meanwhile is left for upkeep to read again.
            revised = members[row["series_id"]].unfilled_slot
            row |= {"version": version, "settled": revised is None or revised > row["last_slot"]}
        windows.add(connection, rows)
        admitted = current.row.windows_admitted + len(rows)
        collections.change(
            connection, current.id, memory_version=version, windows_admitted=admitted
        )
    return len(rows)
