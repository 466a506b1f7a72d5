"""Wall-clock times as instants, through the hour that repeats when clocks go back."""

import numpy as np
import pandas as pd

from app.arrays import Bools, Ints

MINUTE = 60_000
HOUR = 60 * MINUTE

# One zone for each widely used rule of when clocks change.
_RULES = (
    "America/New_York",
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "Australia/Sydney",
    "Pacific/Auckland",
    "Asia/Jerusalem",
    "America/Santiago",
)


def in_zone(wall: Ints, zone: str) -> Ints:
    """Unix milliseconds of one series' wall-clock times, which are in the file's order."""
    early, late = _both_meanings(wall, zone)
    return np.where(_second_pass(wall, early != late), late, early)


def without_zone(wall: Ints) -> Ints:
    """The times as they stand, unless they show clocks going back: then time runs on instead."""
    gaps = np.diff(_oldest_first(wall))
    setbacks = np.flatnonzero(gaps <= 0)
    if not 0 < len(setbacks) <= 15 + len(wall) // 100:  # more means rows in no order
        return wall
    step = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 0
    for zone in _RULES:
        early, late = _both_meanings(_oldest_first(wall)[setbacks], zone)
        within = gaps[setbacks][early != late]
        # A stray repeat or a small correction of the clock is not an hour lived twice.
        if (step - within).sum() >= 45 * MINUTE and (within > -HOUR).all():
            instants = in_zone(wall, zone)
            return instants + (wall - instants)[instants.argmin()]
    return wall


def _both_meanings(wall: Ints, zone: str) -> tuple[Ints, Ints]:
    stamps = pd.DatetimeIndex(wall.astype("datetime64[ms]"))
    # A time that the zone skipped comes from a clock that has not been put forward yet.
    one, other = (
        stamps.tz_localize(
            zone, ambiguous=np.full(len(wall), summer), nonexistent=pd.Timedelta(hours=1)
        )
        .as_unit("ms")
        .asi8
        for summer in (True, False)
    )
    return np.minimum(one, other), np.maximum(one, other)


def _oldest_first(wall: Ints) -> Ints:
    return wall[::-1] if _is_newest_first(wall) else wall


def _is_newest_first(wall: Ints) -> bool:
    gaps = np.diff(wall)
    # Clocks going back make one long step against the run of short ones.
    against = gaps[np.abs(gaps) < 30 * MINUTE]
    return bool(np.sign(against if len(against) else gaps).sum() < 0)


def _second_pass(wall: Ints, repeated: Bools) -> Bools:
    """Which of the times in a repeated hour lie in its second pass."""
    second = np.zeros(len(wall), bool)
    rows = np.flatnonzero(repeated)
    if not len(rows):
        return second
    if _is_newest_first(wall):
        rows = rows[::-1]
    for night in np.split(rows, np.flatnonzero(np.abs(np.diff(wall[rows])) > 2 * HOUR) + 1):
        gaps = np.diff(wall[night])
        if (gaps < 0).any():
            second[night[1 + gaps.argmin() :]] = True
        else:  # the export was sorted by the clock, so the passes alternate
            second[night[1:][gaps == 0]] = True
    return second
