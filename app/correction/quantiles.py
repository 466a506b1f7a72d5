"""The quantile levels that forecasts carry inside the service, and the curve through them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from app.arrays import Floats

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
DECILES = LEVELS[2:-2]
DECILE_ROWS = slice(2, -2)
MEDIAN = LEVELS.index(0.5)
BAND = LEVELS.index(0.1), LEVELS.index(0.9)


def probits(levels: Sequence[float]) -> Floats:
    return ndtri(np.asarray(levels, np.float64))


PROBITS = probits(LEVELS)


def at_probits(quantiles: Floats, wanted: Floats, known: Floats = PROBITS) -> Floats:
    """Read [..., known, step] at other probits. The curve is linear in them, past its ends too."""
    upper = np.searchsorted(known, wanted).clip(1, len(known) - 1)
    share = ((wanted - known[upper - 1]) / (known[upper] - known[upper - 1]))[:, None]
    low, high = quantiles[..., upper - 1, :], quantiles[..., upper, :]
    return np.where(share == 1, high, low + share * (high - low))


def at_levels(quantiles: Floats, levels: Sequence[float]) -> Floats:
    """Read [..., LEVELS, step] at any levels."""
    return at_probits(quantiles, probits(levels))


def probit_of(quantiles: Floats, values: Floats, *, inclusive: bool = False) -> Floats:
    """Where `values` [..., step] fall on the curve [..., LEVELS, step], as normal deviates.

    Quantiles that equal the value count as above it, or as below it when `inclusive`.
    """
    values = np.broadcast_to(values, quantiles[..., 0, :].shape)[..., None, :]
    below = quantiles <= values if inclusive else quantiles < values
    count = below.sum(axis=-2, keepdims=True)
    upper = count.clip(1, len(LEVELS) - 1)
    low = np.take_along_axis(quantiles, upper - 1, axis=-2)
    width = np.take_along_axis(quantiles, upper, axis=-2) - low
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        share = np.where(width > 0, (values - low) / width, np.where(count > 0, np.inf, -np.inf))
    deviate = PROBITS[upper - 1] + share * (PROBITS[upper] - PROBITS[upper - 1])
    return np.where(np.isnan(values), np.nan, deviate)[..., 0, :]


def within_bounds(quantiles: Floats, bounds: Floats) -> Floats:
    """Keep [query, level, step] within each query's lowest and highest value [query, 2]."""
    lower, upper = bounds.T[:, :, None, None]
    return np.minimum(np.maximum(quantiles, lower), upper)


def pinball(quantiles: Floats, truth: Floats, levels: Sequence[float] = LEVELS) -> Floats:
    """Loss of [..., level, step] against `truth` [..., step]; NaN where the truth is."""
    error = truth[..., None, :] - quantiles
    level = np.asarray(levels)[:, None]
    return np.maximum(level * error, (level - 1) * error)


def crps(quantiles: Floats, truth: Floats) -> Floats:
    """CRPS at each step, as twice the mean pinball loss of the nine deciles."""
    return 2 * pinball(quantiles[..., DECILE_ROWS, :], truth, DECILES).mean(axis=-2)
