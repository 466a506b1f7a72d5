"""Invented glucose in mg/dL, from people without diabetes to people with wide swings."""

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve

from app.arrays import Floats
from workers.prior.chance import between, lagging, wander

MEAL_HOURS = np.array([7.3, 12.2, 18.4])
FINE_STEP = 300


def glucose(random: Generator, length: int, step: int) -> Floats:
    """It begins at midnight. `step` is a multiple of five minutes."""
    count = length * step // FINE_STEP
    hours, severity = np.arange(count) * FINE_STEP / 3600, random.random()
    base = random.uniform(80, 105) + severity * random.uniform(10, 70)
    peak = random.uniform(0, 24)
    daily = random.uniform(0, 0.12) * np.cos(2 * np.pi * (hours - peak) / 24)
    days = random.uniform(0.02, 0.15) * wander(random, count, between(random, 150, 2000))
    swings = wander(random, count, between(random, 10, 60), between(random, 3, 30))
    swings = lagging(swings, between(random, 1.5, 6)) * (0.05 + severity * random.uniform(0, 0.35))
    by_day = 1 - random.uniform(0, 0.5) * np.cos(2 * np.pi * (hours - 3) / 24)
    meals = _meals(random, hours, severity) * (20 + severity * 50) * between(random, 0.7, 1.8)
    level = base * np.exp(daily + days + by_day * swings) + meals * np.exp(days)
    noise = between(random, 0.005, 0.04) * wander(random, count, between(random, 0.5, 6), 4)
    return (level * (1 + noise))[:: step // FINE_STEP].clip(40, 400).round()


def _meals(random: Generator, hours: Floats, severity: float) -> Floats:
    """Each is a rise of about one, quick or slow, and now and then a dip after it."""
    days, lateness = int(hours[-1] // 24) + 1, between(random, 0.15, 2)
    usual = MEAL_HOURS + random.normal(0, 0.4 + lateness / 2, 3) + random.normal(0, lateness / 2)
    eaten = (24 * np.arange(days)[:, None] + usual + random.normal(0, lateness, (days, 3))).ravel()
    sizes = np.tile(random.lognormal(0, 0.35, 3), days)
    sizes *= random.random(len(sizes)) > random.uniform(0, 0.15 + lateness / 5)
    snacks = random.poisson(days * random.uniform(0, 2))
    eaten = np.append(
        eaten, 24 * random.integers(days, size=snacks) + random.uniform(9, 25, snacks)
    )
    sizes = np.append(sizes, np.full(snacks, 0.5))
    sizes *= random.lognormal(0, random.uniform(0.25, 0.6), len(sizes))
    slots = (eaten * 3600 / FINE_STEP).astype(int).clip(0, len(hours) - 1)

    total, kinds = np.zeros(len(hours)), random.integers(3, size=len(slots))
    for kind in range(3):
        rise = hours[:200] / (between(random, 0.5, 1.1) * (1 + severity * random.random()))
        dip = random.uniform(0, 0.5) * (rise / 3 * np.exp(1 - rise / 3)) ** 6
        response = (rise * np.exp(1 - rise)) ** random.uniform(1.2, 3) - dip
        total += fftconvolve(np.bincount(slots, sizes * (kinds == kind), len(hours)), response)[
            : len(hours)
        ]
    return total
