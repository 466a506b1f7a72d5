"""Widen or narrow a corrector's bands so that they cover what they claim to, on recent outcomes."""

import numpy as np

from app.arrays import Floats, Ints
from app.correction.quantiles import BAND, LEVELS, MEDIAN, PROBITS
from app.correction.scoring import HAIR

# Outcomes move a band half way once they span this many horizons that do not overlap.
HALF_TRUST = 4
STRETCH_RANGE = (0.8, 3.0)
# An outage is far outside any band, and widening the outer ones after it only blunts them. So no
# band is stretched over this many times as much as the 80% band, which shows a general change.
MOST_OVER_BAND = 1.4
# Outcomes come late, so bands that only follow them stay behind a drift. Each aims past its level
# by up to this many times what the served band has fallen short.
FEEDBACK = 2
# A series is in trouble when this share of its outcomes lies beyond the widest 80% band.
TROUBLED_FROM, OUT_OF_REACH = 0.1, STRETCH_RANGE[1] * PROBITS[BAND[1]]
# Only one series in so many can be. Together they cost the band this much coverage at most.
ONE_SERIES_IN, MOST_TROUBLE = 3, 0.025


def with_incidents_thinned(misses: Floats, series: Floats) -> Ints:
    """The outcomes to calibrate on. An incident in a few series must not widen all the others."""
    _, member, counts = np.unique(series, return_inverse=True, return_counts=True)
    far = np.bincount(member, misses > OUT_OF_REACH)
    is_troubled = far >= TROUBLED_FROM * counts
    is_troubled[np.argsort(-far / counts)[len(counts) // ONE_SERIES_IN :]] = False
    own, others = (np.flatnonzero(is_troubled[member] == flag) for flag in (True, False))
    outside = misses[own] > PROBITS[BAND[1]]
    room, trouble = MOST_TROUBLE * len(others), outside.sum() - 2 * LEVELS[BAND[0]] * len(own)
    if trouble <= room:
        return np.arange(len(misses))
    kept = np.random.default_rng(0).permutation(own)[: int(len(own) * room / trouble)]
    return np.concatenate([others, kept])


def calibrated_probits(
    misses: Floats, *, served: Floats, independent: float, horizons: float
) -> Floats:
    """Where to read a forecast's curve for each of LEVELS.

    `misses` are outcomes' distances from the median in normal deviates, and `served` are the same
    for the bands as they were served. They are from `independent` separate horizons of all series,
    within a stretch of time `horizons` long. Bands change symmetrically, so the median never moves.
    """
    upper, wanted = PROBITS[MEDIAN + 1 :], 2 * np.array(LEVELS[MEDIAN + 1 :]) - 1
    covered = (served[:, None] <= upper + HAIR).mean(axis=0)
    # A change takes up to a horizon to show, so strong feedback from a short stretch would swing.
    feedback = FEEDBACK * horizons / (horizons + 2)
    aims = (wanted + feedback * (wanted - covered)).clip(wanted / 2, 1 - (1 - wanted) / 8)
    needed = np.quantile(np.minimum(misses, 10), aims)
    stretch = (needed / upper).clip(*STRETCH_RANGE)
    stretch = stretch.clip(max=MOST_OVER_BAND * max(stretch[BAND[1] - MEDIAN - 1], 1))
    trust = independent / (independent + HALF_TRUST)
    upper = np.maximum.accumulate(upper * (1 + trust * (stretch - 1)))
    return np.concatenate([-upper[::-1], [0.0], upper])
