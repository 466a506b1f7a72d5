"""What segments would do to their series. A draft is then saved, or only forecast from."""

import math
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats, Ints
from app.formats.counters import rates
from app.service.collection import Collection
from app.service.merge import AROUND, NO_SOURCE, Readings, cells_of, merge, slots_of
from app.service.plausible import is_impossible
from app.service.segments import Segment, check_segments
from app.service.sources import ranks, source_of
from app.store import blocklist, blocks
from app.store import series as series_store
from app.store.blocks import BLOCK, Block
from app.store.series import Series
from app.timeline import DAY, place_start, rounding_edge, utc_offset

NO_SLOT = np.iinfo(np.int64).min
# An import trails live samples by as long as it takes to fetch and send.
IMPORT_LAG_MS = 3600 * 1000


class Change(NamedTuple):
    slots: Ints  # sorted
    values: Floats


@dataclass
class Draft:
    before: dict[str, Series]  # the stored rows of the series that were named
    after: dict[str, Series] = field(default_factory=dict)  # new rows of those written to
    changes: dict[str, Change] = field(default_factory=dict)
    blocks: dict[int, Block] = field(default_factory=dict)  # by place in `after`: see `keys_of`
    ends: list[int | None] = field(default_factory=list)  # the slot after each segment
    accepted: int = 0
    blocked: set[str] = field(default_factory=set)  # erased for good, so passed over

    def series(self, name: str) -> Series | None:
        return self.after.get(name) or self.before.get(name)


def keys_of(numbers: Sequence[int], members: Sequence[Series]) -> list[int]:
    """The store's keys of blocks that are numbered by member. An unsaved series has none stored."""
    return [(members[number >> 32].id or 0) << 32 | number & 0xFFFFFFFF for number in numbers]


def draw_up(
    connection: Connection,
    collection: Collection,
    segments: Sequence[Segment],
    *,
    also: Sequence[str] = (),
) -> Draft:
    """Merge segments in order, writing nothing. The series named in `also` are looked up too."""
    spec, step = collection.spec, collection.spec.step
    check_segments(segments, spec)
    names = list({*also, *(segment.id for segment in segments)})
    draft = Draft({s.name: s for s in series_store.by_names(connection, collection.id, names)})
    draft.blocked = blocklist.among(connection, collection.name, set(names) - draft.before.keys())
    draft.ends = [None] * len(segments)
    members: dict[str, int] = {}
    parts = []
    for arrival, segment in enumerate(segments, 1):
        series = _series_for(draft, segment, collection)
        if series is None or not len(segment.values):
            continue
        counter = segment.counter
        if segment.times is not None:
            counter = spec.is_counter(segment.id, otherwise=counter)
        times = _times(segment, series, step)
        sets_slot = segment.times is None and not counter
        if series.last_counter and not (counter or sets_slot):
            _end_counting(series, times[~np.isnan(segment.values)])
        source = NO_SOURCE
        if (segment.source or not sets_slot) and len(seen := times[~np.isnan(segment.values)]):
            source = source_of(series, segment.source or "", seen, step=step * 1000)
        member = members.setdefault(series.name, len(members))
        parts.append((times, segment.values, (member, source, sets_slot, arrival, counter)))
    draft.after = {name: draft.after[name] for name in members}
    if parts:
        lengths = [len(values) for _, values, _ in parts]
        labels = np.repeat(np.array([part[2] for part in parts], np.int64), lengths, axis=0)
        times = np.concatenate([part[0] for part in parts])
        values = np.concatenate([part[1] for part in parts], dtype=np.float64)
        if (counted := labels[:, 4] > 0).any():
            totals = values[counted]
            values[counted] = _rates(draft, labels[counted, 0], times[counted], totals, step)
        _merge_into(draft, connection, collection, times, values, labels[:, :4])
    return draft


def _series_for(draft: Draft, segment: Segment, collection: Collection) -> Series | None:
    series = draft.after.get(segment.id)
    if series is None:
        if stored := draft.before.get(segment.id):
            series = stored.copy()
        elif segment.id in draft.blocked or np.isnan(segment.values).all():
            return None
        else:
            phase = _phase(segment, collection)
            series = Series(None, segment.id, secrets.randbits(31), phase, 0, -1, -(2**40))
        draft.after[segment.id] = series
        series.written_at = time.time()
    series.timezone = segment.timezone or series.timezone
    return series


def _phase(segment: Segment, collection: Collection) -> int:
    """Where a new series' slots begin: on its own grid if it shows one, else on the local clock."""
    step = collection.spec.step
    if segment.times is None:
        return math.floor(segment.start or 0) % step
    first = int(segment.times.min()) // 1000
    if segment.times.max() > segment.times.min() and not np.ptp(segment.times % (step * 1000)):
        return first % step
    offset = utc_offset(segment.timezone or collection.spec.timezone, first)
    midnight = first - (first + offset) % DAY
    return (midnight if step > DAY else -offset) % step


def _times(segment: Segment, series: Series, step: int) -> Ints:
    """A segment's times, in milliseconds from the series' slot 0."""
    if segment.times is None:
        position = ((segment.start or 0) - series.phase) / step
        is_timed = bool(series.sources or segment.source)
        first, rounds_up = place_start(position, rounds_up=series.rounds_up, is_timed=is_timed)
        if not segment.on_grid:
            series.rounds_up = rounds_up
        return np.arange(first, first + len(segment.values)) * (step * 1000)
    return segment.times - series.phase * 1000 if series.phase else segment.times


def _end_counting(series: Series, times: Ints) -> None:
    """Plain readings that reach a counter's present make it a gauge. Older ones only fill it in."""
    if series.last_counter and (times >= series.last_counter[0] - IMPORT_LAG_MS).any():
        series.last_counter = None


def _clocks(members: Sequence[Series]) -> Floats:
    """The present, in milliseconds from each series' slot 0."""
    return (time.time() - np.array([series.phase for series in members])) * 1000


def _rates(draft: Draft, member: Ints, times: Ints, totals: Floats, step: int) -> Floats:
    """For all counters at once: remote write brings thousands, with one sample each."""
    members = list(draft.after.values())
    previous = {i: last for i in np.unique(member).tolist() if (last := members[i].last_counter)}
    per_second, newest = rates(
        member, times, totals, previous, step_ms=step * 1000, now_ms=_clocks(members)
    )
    for i, last in newest.items():
        members[i].last_counter = last
    return per_second


def _merge_into(
    draft: Draft,
    connection: Connection,
    collection: Collection,
    times: Ints,
    values: Floats,
    labels: Ints,
) -> None:
    step, members = collection.spec.step * 1000, list(draft.after.values())
    observed = ~np.isnan(values)
    member, source, sets_slot, arrival = labels[observed].T
    slots = times // step
    draft.accepted = len(member)

    def load(numbers: Ints) -> list[Block]:
        keys = keys_of(numbers.tolist(), members)
        found = blocks.load(connection, [key for key in keys if key >> 32])
        return [found.get(key, blocks.EMPTY) for key in keys]

    if draft.accepted:
        # A reading after a gap keeps the rhythm of those before it.
        newest = np.array([series.last_slot for series in members])
        resumed = (source != NO_SOURCE) & (slots[observed] > newest[member] + AROUND[-1])
        before_gaps = np.unique(cells_of(member[resumed], newest[member[resumed]]) // BLOCK)
        new = Readings(member, times[observed], values[observed], source, sets_slot > 0, arrival)
        merged = merge(
            new,
            load,
            step=step,
            aggregate=collection.spec.aggregate,
            is_impossible=partial(is_impossible, spec=collection.spec),
            source_ranks={i: ranks(s.sources) for i, s in enumerate(members) if s.sources[1:]},
            revisit=np.concatenate([_reordered(draft, connection), before_gaps]),
            edge_of=lambda i: _edge(draft.before[members[i].name]),
        )
        if not sets_slot.all():
            _follow_clocks(members, new, merged.slots, newest, step)
        slots[observed], draft.blocks = merged.slots, merged.blocks
        closed = _closed(members, new, merged.slots, step)
        edges = np.searchsorted(merged.cells, cells_of(np.arange(len(members) + 1), -(2**35)))
        changed = slots_of(merged.cells)
        for series, closed_slot, begin, end in zip(
            members, closed.tolist(), edges.tolist(), edges[1:].tolist(), strict=False
        ):
            series.closed_slot = max(series.closed_slot, closed_slot)
            if end > begin:
                draft.changes[series.name] = Change(changed[begin:end], merged.values[begin:end])
                _widen(series, int(changed[begin]), int(changed[end - 1]))

    last = np.full(len(draft.ends), NO_SLOT)
    np.maximum.at(last, labels[:, 3] - 1, slots)
    draft.ends = [None if slot == NO_SLOT else slot + 1 for slot in last.tolist()]


def _closed(members: Sequence[Series], new: Readings, slots: Ints, step: int) -> Ints:
    """Each member's newest slot that the readings show to be complete.

    A reading ahead of the clock may be misdated, so it closes only what the clock has. Whole slots
    are believed when their segment carries on from the present slot, or from the closed ones.
    """
    over = (_clocks(members) // step).astype(np.int64) - 1
    closes = np.minimum(slots - 1 + new.sets_slot, over[new.member])
    if new.sets_slot.any():
        reach = np.maximum(over + 1, [series.closed_slot for series in members]) + 1
        in_reach = new.sets_slot & (slots <= reach[new.member])
        closes = np.where(np.isin(new.arrival, new.arrival[in_reach], kind="table"), slots, closes)
    closed = np.full(len(members), NO_SLOT)
    np.maximum.at(closed, new.member, closes)
    return closed


def _edge(series: Series) -> float:
    return rounding_edge(rounds_up=series.rounds_up, is_timed=bool(series.sources))


def _follow_clocks(
    members: Sequence[Series], new: Readings, slots: Ints, newest: Ints, step: int
) -> None:
    """Note which half of its slot each series' newest timestamp is in, for a `start` to follow."""
    live = np.flatnonzero(~new.sets_slot & (slots >= newest[new.member]))
    live = live[new.time[live].argsort(kind="stable")]
    is_early = new.time[live] - slots[live] * step < step / 2
    latest = dict(zip(new.member[live].tolist(), is_early.tolist(), strict=True))
    for member, early in latest.items():
        members[member].rounds_up = early


def _reordered(draft: Draft, connection: Connection) -> Ints:
    """Every block of the series whose stored sources have changed places."""
    numbers: list[Ints] = [np.zeros(0, np.int64)]
    for member, (name, series) in enumerate(draft.after.items()):
        was = draft.before[name].sources if name in draft.before else []
        if len(was) > 1 and (ranks(was) != ranks(series.sources[: len(was)])).any():
            stored = np.array(blocks.numbers_of(connection, series.key), np.int64)
            numbers.append(cells_of(member, stored * BLOCK) // BLOCK)
    return np.concatenate(numbers)


def _widen(series: Series, first: int, last: int) -> None:
    if series.is_empty:
        series.first_slot, series.last_slot = first, last
    series.first_slot, series.last_slot = min(series.first_slot, first), max(series.last_slot, last)
    series.unfilled_slot = (
        first if series.unfilled_slot is None else min(series.unfilled_slot, first)
    )
