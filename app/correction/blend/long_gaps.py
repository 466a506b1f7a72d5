"""Stand-ins for a long absence, which would otherwise pass for a long calm."""

import numpy as np

from app.arrays import Floats
from app.correction.blend.calendars import Calendar, day_and_week
from app.correction.blend.kernels import HINDCAST

LONGEST_GAP = 300  # slots; the prior was trained on none longer


def without_long_gaps(history: Floats, step: int, calendar: Calendar) -> Floats:
    """From its first value on, with each long gap filled by the week, or the days, before it.

    The gap's end stays open, so that no hindcast is scored on a copy.
    """
    seen = np.flatnonzero(~np.isnan(history))
    if not len(seen):
        return history
    day, week = (max(round(seconds / step), 1) for seconds in day_and_week(step))
    first, change = seen[0], len(history) - calendar.since_change
    gaps = np.flatnonzero(np.diff(seen) - 1 > LONGEST_GAP)
    history = history.copy() if len(gaps) else history
    for gap in gaps:
        begin, end = seen[gap] + 1, seen[gap + 1]
        if span := min(week, (begin - first) // day * day):
            slots = np.arange(begin, end - HINDCAST)
            sources = begin - span + (slots - begin) % span
            sources += calendar.set_forward * ((sources < change) & (change <= slots))
            history[slots] = history[sources.clip(0, begin - 1)]
        elif end - begin > begin - first:
            first = end
    return history[first:]
