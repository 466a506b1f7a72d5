"""Score forecasts against what happened. A step with no reading is never scored."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import MEDIAN, crps, probit_of, probits

# Misses are stored in single precision, so one on a band's edge may come back a hair beyond it.
HAIR = 1e-5
BAND_EDGES = dict(zip(("coverage80", "coverage98"), probits((0.9, 0.99)) + HAIR, strict=True))


class Marks(NamedTuple):
    """How forecasts did at each [window, step]; NaN where nothing was observed."""

    error: Floats  # the median less the truth
    crps: Floats
    miss: Floats | None  # the truth's distance from the median, in normal deviates


def miss(quantiles: Floats, truth: Floats) -> Floats:
    """A truth that equals several quantiles counts as the one nearest the median."""
    lowest, highest = probit_of(quantiles, truth), probit_of(quantiles, truth, inclusive=True)
    return np.maximum(np.maximum(lowest, -highest), 0)


def mark(quantiles: Floats, truth: Floats) -> Marks:
    """`quantiles` are [window, LEVELS, step]."""
    return Marks(quantiles[..., MEDIAN, :] - truth, crps(quantiles, truth), miss(quantiles, truth))


def mark_point(point: Floats, truth: Floats) -> Marks:
    """A forecast with no spread, whose CRPS is its absolute error."""
    return Marks(point - truth, np.abs(point - truth), None)


def observed_mean(values: Floats, axis: int = -1) -> Floats:
    """NaN where there is nothing to average."""
    seen = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(seen, values, 0).sum(axis=axis, dtype=np.float64) / seen.sum(axis=axis)


def spread(values: Floats) -> float:
    """The deviation that scales a series' losses. A constant's rounding error is none."""
    observed = values[~np.isnan(values)]
    return float(observed.std()) if np.ptp(observed) > 1e-14 * np.abs(observed).max() else 0.0


def summarise(marks: Marks) -> dict[str, float | None]:
    """Errors are averaged within each window, then over windows. Coverage is over readings."""
    error = marks.error.astype(np.float64)
    losses = {"mse": error**2, "mae": np.abs(error), "crps": marks.crps}
    scores = {name: observed_mean(observed_mean(loss)) for name, loss in losses.items()}
    if marks.miss is not None:
        misses = marks.miss[~np.isnan(error)]
        scores |= {name: observed_mean(1.0 * (misses <= edge)) for name, edge in BAND_EDGES.items()}
    return {name: None if np.isnan(score) else float(score) for name, score in scores.items()}
