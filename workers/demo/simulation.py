"""Invented glucose and cloud series. They show the product, and say nothing of its accuracy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from app.arrays import Floats
from app.timeline import DAY

STEP = 300
SLOTS_A_DAY = DAY // STEP
MEAL_HOURS = (7.5, 12.5, 19.0)
# A small memory keeps the backfill and the fit short.
SHARED_SETTINGS = {"step": STEP, "horizon": 36, "memory_cap": 2000, "forecast_cap": 5000}

# Draws a series from its first midnight on, for a number of days.
Draw = Callable[[Generator, int], Floats]


def _hours(days: int) -> Floats:
    return np.arange(days * SLOTS_A_DAY) * STEP / 3600


def _wander(random: Generator, length: int, *, memory: float, spread: float) -> Floats:
    shocks = random.normal(0, spread * np.sqrt(1 - memory**2), length)
    return lfilter([1], [1, -memory], shocks)


def _glucose(random: Generator, days: int) -> Floats:
    """Meals at about the same hours, each a rise and a later dip, on a wandering base."""
    hours, after = _hours(days), _hours(1)
    meals = np.zeros(len(hours))
    for usual in MEAL_HOURS + random.normal(0, 0.6, len(MEAL_HOURS)):
        eaten = 24 * np.arange(days) + usual + random.normal(0, 0.35, days)
        sizes = random.uniform(45, 95) * random.lognormal(0, 0.3, days)
        meals[(eaten * 3600 / STEP).astype(int)] += sizes * (random.random(days) > 0.08)
    rise = after / random.uniform(0.8, 1.2)
    response = (rise * np.exp(1 - rise)) ** 2 - 0.2 * np.exp(-((after - 4) ** 2))
    dawn = 10 * np.cos(2 * np.pi * (hours - 6) / 24)
    drift = lfilter([0.3], [1, -0.7], _wander(random, len(hours), memory=0.98, spread=17))
    level = random.uniform(100, 130) + np.convolve(meals, response)[: len(hours)] + dawn + drift
    values = (level + random.normal(0, 1.5, len(hours))).clip(40, 400).round()
    # A new sensor gives nothing for its first two hours.
    values[(hours + random.uniform(0, 240)) % 240 < 2] = np.nan
    return values


def _web(random: Generator, days: int) -> Floats:
    """Busy by day."""
    hours = _hours(days)
    daily = np.exp(np.cos(2 * np.pi * (hours - random.uniform(12, 16)) / 24))
    noise = _wander(random, len(hours), memory=0.9, spread=0.09)
    return (random.uniform(18, 28) * daily * np.exp(noise)).clip(0, 100).round(1)


def _batch(random: Generator, days: int) -> Floats:
    """A job every second day, which is too seldom for the backbone's context to show."""
    hours = _hours(days)
    is_running = (hours - random.uniform(0, 48)) % 48 < random.uniform(7, 12)
    noise = _wander(random, len(hours), memory=0.8, spread=3)
    return (14 + 62 * lfilter([0.4], [1, -0.6], is_running) + noise).clip(0, 100).round(1)


def _cache(random: Generator, days: int) -> Floats:
    """No pattern, so there is little to correct."""
    return (40 + _wander(random, days * SLOTS_A_DAY, memory=0.99, spread=9)).clip(0, 100).round(1)


@dataclass(frozen=True)
class Simulation:
    settings: dict[str, Any]
    series: dict[str, Draw]

    def draw(self, days: int) -> dict[str, Floats]:
        random = np.random.default_rng(1)
        return {name: draw(random, days) for name, draw in self.series.items()}


# The dashboard labels a collection as simulated by the start of its name.
SIMULATIONS = {
    "simulated-glucose": Simulation(
        SHARED_SETTINGS | {"profile": "cgm"},
        {f"simulated-sensor-{number}": _glucose for number in range(1, 7)},
    ),
    "simulated-cloud": Simulation(
        SHARED_SETTINGS | {"profile": "cloud", "thresholds": {"above": [80]}},
        {
            f'simulated_cpu_percent{{host="{host}-{number}"}}': draw
            for host, draw in (("web", _web), ("batch", _batch), ("cache", _cache))
            for number in (1, 2)
        },
    ),
}
