"""Merge readings into stored blocks, for many series at once.

A *member* numbers a series within one merge. A *cell* is a member's slot as one integer, so that
all members lie on one line and one array operation serves them all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app import limits
from app.arrays import Bools, Floats, Ints
from app.errors import TooLarge
from app.store.blocks import BLOCK, FIRST_NUMBER, SAMPLE, WHOLE_SLOT, Block
from app.store.packing import unpack_rows
from app.timeline import as_resent, place

CELLS_A_MEMBER = 2**32 * BLOCK
SLOT_ZERO = -FIRST_NUMBER * BLOCK
# The source of values that are given one a step by nobody in particular. They replace all else.
NO_SOURCE = -1
# Slots around a timed reading whose samples decide where it goes, or that it may go to.
AROUND = np.arange(-2, 3)


@dataclass(frozen=True)
class Readings:
    """Observed values in order of arrival. Every field is [reading]."""

    member: Ints
    time: Ints  # milliseconds from the start of the member's slot 0
    value: Floats
    source: Ints
    sets_slot: Bools
    arrival: Ints  # from 1; what is stored arrived at 0


@dataclass(frozen=True)
class Merged:
    slots: Ints  # [reading]: where each went
    blocks: dict[int, Block]  # those that changed, by `cell // BLOCK`
    cells: Ints  # sorted: those whose value changed
    values: Floats  # their new values


def cells_of(member: Ints | int, slots: Ints | int) -> Ints:
    return np.add(member * CELLS_A_MEMBER + SLOT_ZERO, slots)


def slots_of(cells: Ints) -> Ints:
    return cells % CELLS_A_MEMBER - SLOT_ZERO


def merge(
    new: Readings,
    load: Callable[[Ints], Sequence[Block]],
    *,
    step: int,
    aggregate: str,
    is_impossible: Callable[[Floats], Bools],
    source_ranks: Mapping[int, Ints],
    revisit: Ints,
    edge_of: Callable[[int], float],
) -> Merged:
    """`step` is in milliseconds. `source_ranks` order the sources of members that have several.

    Blocks in `revisit` are combined afresh, as they must be when that order has changed.
    `edge_of` gives a stored member's `rounding_edge`.
    """
    slots = new.time // step
    cells = cells_of(new.member, slots)
    sampled = new.source != NO_SOURCE
    around = (_distinct(cells[sampled])[:, None] + AROUND).ravel()
    numbers = np.unique(np.concatenate([_distinct(cells // BLOCK), around // BLOCK, revisit]))
    if len(numbers) - len(revisit) > limits.MAX_BLOCKS_A_REQUEST:
        raise TooLarge(
            f"The readings lie in over {limits.MAX_BLOCKS_A_REQUEST} stretches of {BLOCK} steps. "
            "Send fewer a request, or give the collection a longer step."
        )
    stored = load(numbers)

    def places(wanted: Ints) -> Ints:
        return np.searchsorted(numbers, wanted // BLOCK) * BLOCK + wanted % BLOCK

    before = unpack_rows([block.slots for block in stored], "<f8").ravel()
    grid, set_at = before.copy(), places(cells[~sampled])
    grid[set_at] = new.value[~sampled]
    packed = [b""] * len(numbers)

    if len(around) or any(block.samples for block in stored):
        old = np.frombuffer(b"".join(block.samples for block in stored), SAMPLE)
        sizes = [len(block.samples) // SAMPLE.itemsize for block in stored]
        old_at = np.repeat(np.arange(len(numbers)) * BLOCK, sizes) + old["slot"] % BLOCK
        active = np.repeat(np.isin(numbers, revisit), BLOCK)
        active[places(around)] = True
        stands = (grid == before)[old_at]
        resting, woken = stands & ~active[old_at], stands & active[old_at]
        members = numbers * BLOCK // CELLS_A_MEMBER

        awake, times = old.compress(woken), new.time.copy()
        if (timed := ~new.sets_slot).any():
            # A slot that was set whole has no timestamp for a reading to keep the rhythm of.
            whole = ~np.isnan(before)
            whole[old_at[old["time"] != WHOLE_SLOT]] = False
            own, following = places(cells[timed]), places(cells[timed] + 1)
            meets_whole = whole[own] | (np.isnan(before[own]) & whole[following])
            times[timed], slots[timed] = _place(
                new, awake, members[old_at[woken] // BLOCK], step, meets_whole, edge_of
            )
        new_at = places(cells_of(new.member, slots))
        set_last = np.zeros(len(grid), np.int64)
        set_last[set_at] = new.arrival[~sampled]
        fresh = sampled & (new.arrival > set_last[new_at])

        samples = _joined(awake, _samples(new, times, slots).compress(fresh))
        at = np.concatenate([old_at[woken], new_at[fresh]])
        if len(at):
            arrival = np.concatenate([np.zeros(woken.sum(), np.int64), new.arrival[fresh]])
            current = _current(samples, at, arrival)
            samples, at = samples.take(current), at[current]
            # An error code neither joins nor displaces a real reading in its slot.
            wins = np.flatnonzero(_is_largest(~is_impossible(samples["value"]), _opens_run(at)))
            owners = members[at[wins] // BLOCK]
            wins = wins[_newest_source(samples["source"][wins], at[wins], owners, source_ranks)]
            filled, values = _combine(samples["value"][wins], at[wins], aggregate)
            grid[filled] = values
        at = np.concatenate([old_at[resting], at])
        order = at.argsort(kind="stable")
        data = _joined(old.compress(resting), samples).take(order).tobytes()
        edges = np.searchsorted(at[order], np.arange(len(numbers) + 1) * BLOCK) * SAMPLE.itemsize
        packed = [data[a:b] for a, b in zip(edges.tolist(), edges[1:].tolist(), strict=False)]

    # Like a gap, an error code erases nothing.
    was_real = ~(np.isnan(before) | is_impossible(before))
    grid = np.where(was_real & is_impossible(grid), before, grid)
    rows = (row.tobytes() for row in grid.reshape(-1, BLOCK))
    blocks = zip(numbers.tolist(), map(Block, rows, packed, strict=True), stored, strict=True)
    changed = np.flatnonzero((grid != before) & ~np.isnan(grid))
    return Merged(
        slots,
        {number: block for number, block, was in blocks if block != was},
        numbers[changed // BLOCK] * BLOCK + changed % BLOCK,
        grid[changed],
    )


def _opens_run(*keys: np.ndarray) -> Bools:
    """Where any of the keys differs from the row before."""
    opens = np.ones(len(keys[0]), bool)
    opens[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return opens


def _distinct(values: Ints) -> Ints:
    """Drops adjacent repeats only, which is most of them, without a sort."""
    return values[_opens_run(values)]


def _is_largest(values: Ints | Bools, opens: Bools) -> Bools:
    return values == np.maximum.reduceat(values, np.flatnonzero(opens))[opens.cumsum() - 1]


def _joined(*samples: np.ndarray) -> np.ndarray:
    """As bytes, and with `take` and `compress` elsewhere: NumPy indexes records field by field."""
    return np.concatenate([each.view(np.uint8) for each in samples]).view(SAMPLE)


def _samples(new: Readings, times: Ints, slots: Ints) -> np.ndarray:
    samples = np.empty(len(slots), SAMPLE)
    samples["slot"], samples["value"], samples["source"] = slots, new.value, new.source
    samples["time"] = np.where(new.sets_slot, WHOLE_SLOT, times)
    return samples


def _place(
    new: Readings,
    old: np.ndarray,
    old_member: Ints,
    step: int,
    meets_whole: Bools,
    edge_of: Callable[[int], float],
) -> tuple[Ints, Ints]:
    """Times and slots for the timed readings. Each sensor gets a stretch of one long time line."""
    timed = ~new.sets_slot
    sensors, sensor = np.unique((new.member << 16 | new.source)[timed], return_inverse=True)
    old_sensors = old_member << 16 | old["source"]
    known = np.isin(old_sensors, sensors) & (old["time"] != WHOLE_SLOT)
    stretch = 2**45 // step
    shift, old_shift = sensor * stretch, np.searchsorted(sensors, old_sensors[known]) * stretch
    known_times, known_slots = old["time"][known] + old_shift * step, old["slot"][known] + old_shift
    times = new.time[timed] + shift * step
    order = times.argsort(kind="stable")
    times[order] = as_resent(times[order], step, known_times=np.sort(known_times))

    # A sensor's first reading among whole slots goes where a `start` would, and the rest follow.
    firsts = order[_opens_run(sensor[order])]
    firsts = firsts[meets_whole[firsts]]
    edges = np.array([edge_of(member) for member in (sensors[sensor[firsts]] >> 16).tolist()])
    early = times[firsts[times[firsts] % step >= edges * step]]
    known_times = np.concatenate([known_times, early])
    known_slots = np.concatenate([known_slots, early // step + 1])

    slots, by_time = np.empty_like(times), known_times.argsort(kind="stable")
    slots[order] = place(
        times[order], step, known_times=known_times[by_time], known_slots=known_slots[by_time]
    )
    return times - shift * step, slots - shift


def _current(samples: np.ndarray, at: Ints, arrival: Ints) -> Ints:
    """The samples that nothing later has replaced, by slot, source and time."""
    order = np.lexsort((arrival, samples["time"], samples["source"], at))
    at, source, time = at[order], samples["source"][order], samples["time"][order]
    is_last_revision = np.roll(_opens_run(at, source, time), -1)
    # Within a slot and source, a value for the whole slot and timed samples replace each other.
    opens, whole = _opens_run(at, source), time == WHOLE_SLOT
    whole_came_last = whole & _is_largest(arrival[order], opens)
    return order[is_last_revision & _is_largest(np.where(whole, 2 * whole_came_last, 1), opens)]


def _newest_source(source: Ints, at: Ints, member: Ints, source_ranks: Mapping[int, Ints]) -> Bools:
    rank = np.zeros(len(at), np.int64)
    for key, ranks in source_ranks.items():
        own = slice(*np.searchsorted(member, [key, key + 1]))
        rank[own] = ranks[source[own]]
    return _is_largest(rank, _opens_run(at))


def _combine(values: Floats, at: Ints, aggregate: str) -> tuple[Ints, Floats]:
    starts = np.flatnonzero(_opens_run(at))
    counts = np.diff(starts, append=len(at))
    if aggregate == "last":
        return at[starts], values[starts + counts - 1]
    if aggregate == "mean":
        return at[starts], np.add.reduceat(values, starts) / counts
    return at[starts], (np.maximum if aggregate == "max" else np.minimum).reduceat(values, starts)
