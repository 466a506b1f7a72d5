"""Carry a model's own quantile levels over to the service's, which reach further out."""

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import PROBITS, at_probits, probits


def level_weights(levels: tuple[float, ...]) -> Floats:
    """The matrix [LEVELS, levels] that maps sorted quantiles at `levels` to LEVELS."""
    return at_probits(np.eye(len(levels)), PROBITS, probits(levels))
