"""Widen or narrow a corrector's bands so that they cover what they claim to, on recent outcomes."""

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import LEVELS, MEDIAN, PROBITS

# Outcomes move a band half way once they span this many horizons that do not overlap.
HALF_TRUST = 20
STRETCH_RANGE = (0.8, 2.0)


def calibrated_probits(misses: Floats, *, independent: int) -> Floats:
    """Where to read a forecast's curve for each of LEVELS.

    `misses` are outcomes' distances from the median in normal deviates, from `independent`
    separate horizons. Bands change symmetrically, so the median never moves.
    """
    upper = PROBITS[MEDIAN + 1 :]
    needed = np.quantile(np.minimum(misses, 10), 2 * np.array(LEVELS[MEDIAN + 1 :]) - 1)
    stretch = (needed / upper).clip(*STRETCH_RANGE)
    trust = independent / (independent + HALF_TRUST)
    upper = np.maximum.accumulate(upper * (1 + trust * (stretch - 1)))
    return np.concatenate([-upper[::-1], [0.0], upper])
