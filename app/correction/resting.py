"""Threshold chances for series that rest on exact values: flags, error counts, replicas.

Quantiles miss such a value by a hair, which a threshold on it takes for a crossing. And they
cannot show a departure that is rarer than their outermost level.
"""

from typing import NamedTuple

import numpy as np

from app.arrays import Bools, Floats

# A series rests on a threshold that is this share of its context, or of its newest readings.
ON_THRESHOLD, NEWEST = 0.2, 16
# Only with this share on one value do past departures tell more than the quantiles do.
AT_REST = 0.5
# Departures have stopped, or slowed, if their rate would have put more in the present quiet run.
MOST_MISSED = 2


class Habit(NamedTuple):
    """What a context says of one threshold."""

    threshold: float  # the one to read the quantiles at
    share: float = 0.0  # of readings beyond it
    onsets: float = 0.0  # the chance of going beyond it, at a step that follows one within it


def habits(context: Floats, thresholds: list[float], below: list[bool]) -> list[Habit]:
    values = context[~np.isnan(context)]
    middle = np.partition(values, len(values) // 2)[len(values) // 2]
    rests = _share(values == middle) >= AT_REST
    return [
        _habit(values, threshold, -1 if is_below else 1, rests=rests)
        for threshold, is_below in zip(thresholds, below, strict=True)
    ]


def _habit(values: Floats, threshold: float, sign: int, *, rests: bool) -> Habit:
    excess = sign * (values - threshold)
    beyond, on = excess > 0, excess == 0
    if not on.all() and max(_share(on), _share(on[-NEWEST:])) >= ON_THRESHOLD:
        departures = excess[beyond] if beyond.any() else -excess[~on]
        # A departure that is under way must count, however small it is beside earlier ones.
        small = excess[-NEWEST:][beyond[-NEWEST:]].min(initial=np.quantile(departures, 0.1))
        threshold += sign * float(small) / 2
    if not rests:
        return Habit(threshold)
    within = ~beyond[:-1]
    onsets = (within & beyond[1:]).sum() / max(int(within.sum()), 1)
    quiet = max(int(beyond[::-1].argmax()), 1)
    return Habit(threshold, float(beyond.mean()), float(min(onsets, MOST_MISSED / quiet)))


def _share(flags: Bools) -> float:
    """One of a very few readings is no habit."""
    return int(np.count_nonzero(flags)) / max(len(flags), NEWEST)


def with_departures(
    at_step: Floats, by_step: Floats, share: Floats, onsets: Floats
) -> tuple[Floats, Floats]:
    """Raise chances [threshold, step] to the habit's, as far as the forecast leaves it unexplained.

    A forecast that already expects the usual share of departures knows better when they come.
    """
    unexplained = np.maximum(1 - at_step.mean(axis=1) / np.maximum(share, 1e-9), 0)[:, None]
    leads = np.arange(1, at_step.shape[1] + 1)
    so_far = 1 - (1 - unexplained * onsets[:, None]) ** leads
    at_least = np.minimum(unexplained * share[:, None], so_far)
    return np.maximum(at_step, at_least), np.maximum(by_step, so_far)
