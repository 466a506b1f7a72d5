"""Bootstrap intervals for one forecaster's gain over another on the same windows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from app.arrays import Floats, Ints

DRAWS = 2000
# With fewer series than this, stretches of time are drawn in their place.
FEWEST_SERIES = 10
FEWEST_GROUPS = 4


def groups_of(series: Sequence[str], starts: Ints, *, span: int) -> Ints:
    """Number the windows so that those which are not independent share a number."""
    names, member = np.unique(series, return_inverse=True)
    if len(names) >= FEWEST_SERIES:
        return member
    return np.unique([member, starts // span], axis=1, return_inverse=True)[1].ravel()


def gain_interval(*, losses: Floats, reference: Floats, groups: Ints) -> tuple[float, float] | None:
    """A 95% interval, from resampled groups. None when there are too few groups to tell."""
    known = ~np.isnan(losses + reference)
    _, groups = np.unique(groups[known], return_inverse=True)
    own, other = np.bincount(groups, losses[known]), np.bincount(groups, reference[known])
    if np.count_nonzero(other) < FEWEST_GROUPS:
        return None
    drawn = np.random.default_rng(0).integers(len(own), size=(DRAWS, len(own)))
    totals = other[drawn].sum(axis=1)
    gains = 1 - own[drawn].sum(axis=1)[totals > 0] / totals[totals > 0]
    # Resampling a few groups understates their spread, by about what Student's t makes up.
    count, gain = len(own), 1 - own.sum() / other.sum()
    widening = stdtrit(count - 1, 0.975) / ndtri(0.975) * np.sqrt(count / (count - 1))
    low, high = gain + widening * (np.quantile(gains, [0.025, 0.975]) - gain)
    return float(low), min(float(high), 1.0)
