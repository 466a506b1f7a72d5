"""Seeded contexts for the backbone tests."""

import numpy as np


def cycles(count, length):
    rng = np.random.default_rng(length)
    waves = np.sin(np.arange(length) / rng.uniform(2, 12, (count, 1)))
    return 5 + waves + 0.3 * rng.normal(size=(count, length))


def with_gaps(length):
    """Windows with no gap, a late start, a hole, a missing end and scattered gaps."""
    contexts = cycles(5, length)
    contexts[1, : length // 2] = np.nan
    contexts[2, length // 3 : 2 * length // 3] = np.nan
    contexts[3, length - length // 5 :] = np.nan
    contexts[4, 1::3] = np.nan
    return contexts
