"""Simulated series, on which a correction must do no harm or must match a plain rule."""

from collections.abc import Callable

import numpy as np

from app.arrays import Floats
from app.formats.dataset import Dataset, SeriesReadings

START, SERIES, LENGTH = 1_700_006_400, 12, 3000


def _changing_period(random: np.random.Generator) -> Floats:
    """The period changes once: midway in half of the series, and inside the test in the rest."""
    before, after = random.choice(np.arange(40, 400), 2, replace=False)
    change = LENGTH // 2 if random.random() < 0.5 else int(0.92 * LENGTH)
    turns = np.cumsum(np.where(np.arange(LENGTH) < change, 1 / before, 1 / after))
    return np.sin(2 * np.pi * turns) + random.normal(0, 0.2, LENGTH)


def _disk(random: np.random.Generator) -> Floats:
    """Percent full. It fills unevenly, and is cleaned up on passing a mark."""
    rate, used, values = random.uniform(0.03, 0.3), random.uniform(20, 60), []
    mark = random.uniform(75, 95)
    for growth in random.normal(rate, rate, LENGTH):
        used += growth
        if used > mark:
            used, mark = used - random.uniform(20, 50), random.uniform(75, 95)
        values.append(used)
    return np.array(values) + random.normal(0, 0.3, LENGTH)


SIMULATIONS: dict[str, tuple[Callable[[np.random.Generator], Floats], int, str]] = {
    "random-walks": (lambda random: random.normal(size=LENGTH).cumsum(), 300, "generic"),
    "white-noise": (lambda random: random.normal(size=LENGTH), 300, "generic"),
    "changing-period": (_changing_period, 300, "generic"),
    "disks": (_disk, 3600, "cloud"),
}


def simulate(name: str) -> Dataset:
    draw, step, profile = SIMULATIONS[name]
    random, times = np.random.default_rng(7), 1000 * (START + step * np.arange(LENGTH))
    series = [SeriesReadings(f"s{number}", times, draw(random)) for number in range(SERIES)]
    return Dataset("simulated", step, None, profile, series, {})
