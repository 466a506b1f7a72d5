"""How far a reading lies from the forecast that was made for it."""

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import MEDIAN
from app.correction.scoring import miss

# A band with no width would put any other value infinitely far away.
HIGHEST_SCORE = 100.0


def anomaly_scores(
    quantiles: Floats, values: Floats, *, direction: str, min_deviation: float, min_share: float
) -> Floats:
    """Signed normal deviates of `values` [reading] on the curves `quantiles` [LEVELS, reading].

    A calibrated forecast puts 80% of readings within ±1.28, and 98% within ±2.33. A reading in a
    direction that is not wanted, or too near the median to matter, scores 0.
    """
    median = quantiles[MEDIAN]
    deviation = values - median
    wanted = {"both": np.abs(deviation), "above": deviation, "below": -deviation}[direction]
    matters = wanted >= np.maximum(min_deviation, min_share * np.abs(median))
    size = np.minimum(miss(quantiles, values), HIGHEST_SCORE)
    return np.where(matters & (size > 0), np.sign(deviation) * size, 0.0)
