"""Random numbers and paths that the simulated series are built from."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from app.arrays import Floats


def between(random: Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def lagging(values: Floats, steps: float) -> Floats:
    """A running average that forgets over about so many steps."""
    kept = np.exp(-1 / steps)
    return lfilter([1 - kept], [1, -kept], values, zi=[kept * values[0]])[0]


def wander(random: Generator, length: int, steps: float, tails: float = 100) -> Floats:
    """Noise of about unit spread that forgets over `steps`. Low `tails` make it jump."""
    kept = np.exp(-1 / steps)
    shocks = random.standard_t(tails, length) * np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], shocks, zi=[kept * random.normal()])[0]


def spells(random: Generator, length: int, lasting: Floats, scatter: float) -> np.ndarray:
    """Number each slot by its spell. Spells take turns at lasting about each of `lasting`."""
    count = int(3 * length * len(lasting) / lasting.sum()) + 8
    lengths = np.resize(lasting, count) * random.lognormal(0, scatter, count)
    ends = np.cumsum(np.maximum(lengths, 1)) - random.uniform(0, lengths[0])
    return np.searchsorted(ends, np.arange(length))


def with_gaps(random: Generator, values: Floats) -> Floats:
    if random.random() < 0.3:
        values[random.random(len(values)) < between(random, 0.001, 0.1)] = np.nan
    for start in random.integers(len(values), size=random.poisson(len(values) / 3000)):
        values[start : start + int(between(random, 1, 300))] = np.nan
    return values
