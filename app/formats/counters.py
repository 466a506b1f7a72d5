"""Counters' running totals as rates."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from app.arrays import Floats, Ints

# A counter's newest samples, oldest first: milliseconds, total, milliseconds, total…
# A total that is NaN or None is a stale marker.
Recent = tuple[Any, ...]

# Two show the counter's pace, and a third may turn out to be misdated.
KEPT = 3
# The NaN that says that a series ended, where any other is only a missing value.
STALE_BITS = 0x7FF8000000000002
STALE = np.uint64(STALE_BITS).view(np.float64)
# An interval is a gap if it is longer than both so many steps, and so many of the two before it.
GAP_STEPS, GAP_INTERVALS = 1.5, 3


def rates(
    counter: Ints,
    times_ms: Ints,
    totals: Floats,
    previous: Mapping[int, Recent],
    *,
    step_ms: float = math.inf,
    now_ms: Floats | None = None,
) -> tuple[Floats, dict[int, Recent]]:
    """Each sample's increase a second since its counter's sample before, and each one's newest.

    `previous` holds the newest from the last call. They join the samples wherever their times
    fall, so a batch that is sent again gives the same rates, and older history gives its own. A
    counter's earliest sample gets NaN, as does the first after `STALE` or a gap. A total that falls
    is a restart from zero, as in Prometheus. `now_ms` is the clock, by counter.
    """
    per_second = np.full(len(totals), np.nan)
    given = np.flatnonzero(~np.isnan(totals) | (totals.view(np.uint64) == STALE_BITS))
    if not len(given):
        return per_second, {}
    counter, times_ms, totals = counter[given], times_ms[given], totals[given]
    kept = np.array([each for recent in previous.values() for each in recent], np.float64)
    sizes = [len(recent) // 2 for recent in previous.values()]
    owner = np.append(np.repeat(np.fromiter(previous, np.int64), sizes), counter)
    times = np.append(kept[::2].astype(np.int64), times_ms)
    order = np.lexsort((times, owner))
    # The last of equal times wins.
    order = order[np.append((np.diff(owner[order]) != 0) | (np.diff(times[order]) != 0), True)]
    owner, times, values = owner[order], times[order], np.append(kept[1::2], totals)[order]

    interval = np.diff(times) * (np.diff(owner) == 0)
    earlier = np.append([0, 0], interval)
    pace = np.where(earlier[1:-1] > 0, np.maximum(earlier[1:-1], earlier[:-2]), np.inf)
    longest = np.maximum(GAP_STEPS * step_ms, GAP_INTERVALS * pace)
    increase = values[1:] - np.where(values[1:] < values[:-1], 0, values[:-1])
    place = order[1:] - sum(sizes)
    rated = (interval > 0) & (interval <= longest) & (place >= 0)
    per_second[given[place[rated]]] = increase[rated] * 1000 / interval[rated]

    if now_ms is not None:
        is_trusted = times <= _trusted_until(counter, times_ms, now_ms)[owner]
        owner, times, values = owner[is_trusted], times[is_trusted], values[is_trusted]
    return per_second, _newest(owner, times, values)


def _trusted_until(counter: Ints, times_ms: Ints, now_ms: Floats) -> Floats:
    """The clock, or the newest sample of a counter that sends nothing but samples ahead of it."""
    until = now_ms.copy()
    np.maximum.at(until, counter, times_ms.astype(np.float64))
    punctual = counter[times_ms <= now_ms[counter]]
    until[punctual] = now_ms[punctual]
    return until


def _newest(owner: Ints, times: Ints, values: Floats) -> dict[int, Recent]:
    last = np.searchsorted(owner, owner, side="right") - np.arange(len(owner)) <= KEPT
    newest: dict[int, Recent] = {}
    for key, time, total in zip(*(a[last].tolist() for a in (owner, times, values)), strict=True):
        newest[key] = (*newest.get(key, ()), time, total)
    return newest
