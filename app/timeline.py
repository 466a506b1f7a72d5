"""Slots, local time and the legality rule."""

import math
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from app.arrays import Bools, Ints

DAY = 86_400
# The mean Gregorian month. Calendar months never stray from its multiples by as much as five days.
MONTH = 2_629_746
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A steady sensor's reading may lie this share of a step outside its slot.
SLACK = 0.25
# Readings further apart than this many steps say nothing of each other's slots.
REACH = 64
# One reading's time may differ by this share of a step from one sending to the next.
JITTER = 1 / 30


def is_legal(last_slot_end: Ints | int, origin: Ints | int) -> Bools:
    """The legality rule: evidence must be over by the query's origin. Both are Unix seconds."""
    return np.less_equal(last_slot_end, origin)


def to_datetime(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=seconds)


def rfc3339(seconds: int) -> str:
    return to_datetime(seconds).isoformat().replace("+00:00", "Z")


def utc_offset(timezone: str, seconds: int) -> int:
    """Seconds that local time is ahead of UTC at a moment."""
    name, _, moved = timezone.partition(" ")
    offset = to_datetime(seconds - int(moved or 0)).astimezone(ZoneInfo(name)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def moved_zone(timezone: str, seconds: int) -> str:
    """The zone of readings that were moved so much later, with their changes of the clock."""
    return f"{timezone} {seconds}"


def clock_change(timezone: str, seconds: int, *, within: int) -> tuple[int, int]:
    """How many seconds before a moment the local clock was set forward, and by how many.

    Both are 0 if it was not set `within` so many, which must be too few for two changes.
    """
    present = utc_offset(timezone, seconds)
    forward = present - utc_offset(timezone, seconds - within)
    if not forward:
        return 0, 0
    ago = bisect_left(
        range(within), True, key=lambda back: utc_offset(timezone, seconds - back - 1) != present
    )
    return ago, forward


def rounding_edge(*, rounds_up: bool, is_timed: bool) -> float:
    """The share of a step past which a reading that has no neighbour belongs to the next slot.

    It depends on where the series' last reading went, so there is no edge for a jittering clock
    to straddle. Timestamps that lie late in their slots stay there, and so must a start.
    """
    if rounds_up:
        return 1 - SLACK - 0.1
    return 1.0 if is_timed else 1 - SLACK + 0.1


def place_start(position: float, *, rounds_up: bool, is_timed: bool) -> tuple[int, bool]:
    """The slot for a start that lies `position` steps along, and whether starts now round up."""
    slot = math.floor(position + 1 - rounding_edge(rounds_up=rounds_up, is_timed=is_timed))
    if position % 1 < SLACK:
        return slot, rounds_up or is_timed
    return slot, slot > position


def as_resent(times: Ints, step: int, *, known_times: Ints) -> Ints:
    """Give the readings of a window that is sent again, on a clock that jitters, their first times.

    Only readings that come one a step are such a window. Scrapes may be this close, and differ.
    """
    apart = np.diff(times)
    steady = np.abs(apart - step) <= SLACK * step
    if not steady.any() or not len(known_times):
        return times
    dense = np.pad(apart < (1 - SLACK) * step, 1)
    in_window = (np.append(steady, False) | np.append(False, steady)) & ~dense[1:] & ~dense[:-1]
    nearest = known_times[np.searchsorted(known_times[:-1] + np.diff(known_times) // 2, times)]
    return np.where(in_window & (np.abs(nearest - times) <= JITTER * step), nearest, times)


def place(times: Ints, step: int, *, known_times: Ints, known_slots: Ints) -> Ints:
    """Give each time a slot, so that a steady sensor fills one slot a step whatever its phase.

    A reading belongs to the slot that holds its time. The exception is a reading near a slot's
    edge that lies a whole number of steps from its neighbour: it keeps that distance in slots.
    Jitter across an edge therefore changes nothing, and drift slips one slot, once.

    `times` and `known_times` (readings placed before) are sorted, in the unit of `step`,
    which for months is the millisecond.
    """
    if step == 1000 * MONTH and (np.diff(np.union1d(known_times, times)) > step / 2).all():
        # Monthly readings fall days to either side of an edge, with or without a neighbour.
        return (times + int(SLACK * step)) // step
    slots = times // step
    if _floors_keep_rhythm(times, step, known_times, known_slots):
        return slots
    within = times - slots * step
    slack = SLACK * step
    following = np.searchsorted(known_times, times)
    for i in np.flatnonzero((within < slack) | (within > step - slack)).tolist():
        time, after = int(times[i]), int(following[i])
        neighbors = [(int(times[i - 1]), int(slots[i - 1]))] if i else []
        if len(known_times):
            near = range(max(after - 1, 0), min(after + 1, len(known_times)))
            neighbors += [(int(known_times[k]), int(known_slots[k])) for k in near]
        if not neighbors:
            continue
        other_time, other_slot = min(neighbors, key=lambda neighbor: abs(neighbor[0] - time))
        steps = round((time - other_time) / step)
        in_rhythm = abs(steps) <= REACH and abs(time - other_time - steps * step) <= slack
        # Dense scrapes are zero steps apart, and must not drag each other over the edge.
        # A window that is sent again is zero steps from its first copy too, but is one a step.
        apart = np.diff(times[max(i - 1, 0) : i + 2]) if steps == 0 else ()
        is_resent = len(apart) and abs(min(apart) - step) <= slack
        is_scrape = steps == 0 and other_slot == other_time // step and not is_resent
        slot = other_slot + steps
        if in_rhythm and not is_scrape and -slack <= time - slot * step < step + slack:
            slots[i] = slot
    return slots


def _floors_keep_rhythm(times: Ints, step: int, known_times: Ints, known_slots: Ints) -> bool:
    """Whether no reading has cause to leave the slot that holds it, which is the usual case."""
    merged = np.sort(np.concatenate([known_times, times]))
    steps = np.rint(np.diff(merged) / step)
    in_step = (steps == 0) | (steps > REACH) | (steps == np.diff(merged // step))
    return bool(in_step.all() and (known_slots == known_times // step).all())
