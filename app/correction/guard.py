"""How much of the correction one series gets, by how the correction has done on it lately."""

import numpy as np

from app.arrays import Floats

# The corrector won on the collection, so a series is presumed to gain a little.
PRIOR_GAIN, PRIOR_SPREAD = 0.04, 0.08
# The spread of one span's gain that is presumed until a few spans have shown it.
PRIOR_NOISE, PRIOR_SPANS = 0.35, 2
# The correction is whole above this expected gain, and gone below its negative.
FADE = 0.02
SPANS = 32


def guard_weight(*, frozen: Floats, corrected: Floats) -> float:
    """From 0 to 1. The losses [span] are means over spans so long that they hardly overlap."""
    scale = (frozen.mean() + corrected.mean()) / 2
    if scale <= 0:
        return 1.0
    gains = (frozen - corrected) / scale
    count = len(gains)
    noise = (PRIOR_SPANS * PRIOR_NOISE**2 + count * gains.var()) / (PRIOR_SPANS + count - 1)
    evidence, prior = count / noise, 1 / PRIOR_SPREAD**2
    expected = (evidence * gains.mean() + prior * PRIOR_GAIN) / (evidence + prior)
    return float(np.clip(0.5 + expected / (2 * FADE), 0, 1))
