"""Invented server metrics: a few kinds of load added together, with noise."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from app.arrays import Floats
from app.timeline import DAY
from workers.prior.chance import between, lagging, spells, wander

# Draws a load of about unit size, for a length and a step.
Load = Callable[[Generator, int, int], Floats]

JOB_SECONDS = [60, 300, 600, 900, 1200, 1800, 3600, 3600, 7200, 14_400, 21_600, 43_200]
JOB_SECONDS += [DAY] * 5 + [2 * DAY, 7 * DAY]


def _outline(random: Generator, turns: Floats, harmonics: int) -> Floats:
    """A random shape from 0 to 1 that repeats with each turn."""
    sizes = random.normal(size=(harmonics, 2)) @ [1, 1j]
    sizes /= np.arange(1, harmonics + 1) ** random.uniform(0.8, 2.2)
    shape = np.fft.irfft(np.append(0, sizes), 1024)
    shape = np.exp(shape / shape.std() * between(random, 0.05, 1.2))
    shape = (shape - shape.min()) / np.ptp(shape)
    return np.interp(turns % 1, np.arange(1024) / 1024, shape, period=1)


def _weekdays(random: Generator, days: Floats) -> Floats:
    """Slot 0 is the start of a Thursday, as Unix time is."""
    quiet = random.uniform(0, 0.8) if random.random() < 0.5 else 1
    return np.where((days + 3) % 7 >= 5, quiet, 1)


def _traffic(random: Generator, length: int, step: int) -> Floats:
    days, slots = np.arange(length) * step / DAY, max(DAY / step, 2)
    late = between(random, 0.0005, 0.02) * lagging(wander(random, length, slots / 2), slots / 20)
    load = _outline(random, days + late, int(between(random, 2, 60)))
    load *= lagging(_weekdays(random, days), slots / 24)
    unrest = wander(random, length, slots * between(random, 0.02, 4), between(random, 2.5, 30))
    return load * np.exp((between(random, 0.02, 0.4) * unrest).clip(-3, 2))


def _cycle(random: Generator, length: int, step: int) -> Floats:
    """A period that no calendar has. It may drift, or change at once."""
    period = np.full(length, between(random, 2, 900))
    if random.random() < 0.3:
        period = np.maximum(period.round(), 2)
    if random.random() < 0.2:
        period[random.integers(length) :] *= between(random, 0.3, 3)
    if random.random() < 0.4:
        period *= np.exp(between(random, 0.002, 0.2) * wander(random, length, 3 * period[0]))
    return _outline(random, np.cumsum(1 / period), int(between(random, 1, 12)))


def _job(random: Generator, length: int, step: int) -> Floats:
    """It runs by the clock, a little late, for a varying time, and not always."""
    period = random.choice([seconds for seconds in JOB_SECONDS if seconds >= 2 * step]) / step
    starts = np.arange(random.uniform(0, period), length + period, period)
    count, scatter = len(starts), between(random, 0.02, 0.7)
    lasting = between(random, min(0.5, period / 4), period / 2)
    sizes = random.lognormal(0, between(random, 0.02, 0.6), count)
    sizes *= random.random(count) < (1 if random.random() < 0.6 else random.uniform(0.5, 1))
    if period * step == DAY:
        sizes *= _weekdays(random, starts * step / DAY)
    if random.random() < 0.35:
        starts += random.exponential(between(random, 0.2, 1 + period / 30), count)
    ends = starts + lasting * random.lognormal(0, scatter, count)
    # The work done by each edge, so that a slot gets the share of a run that falls into it.
    edges, changes = np.append(starts, ends), np.append(sizes, -sizes)
    whole, part = edges.astype(int), edges % 1
    steps = np.bincount(whole, changes * (1 - part), length + 1)[:length]
    steps[1:] += np.bincount(whole, changes * part, length + 1)[: length - 1]
    return np.cumsum(steps) / min(lasting, 1)


def _spikes(random: Generator, length: int, step: int) -> Floats:
    rate = between(random, 0.001, 0.1) * np.exp(random.uniform(0, 1.5) * wander(random, length, 80))
    if random.random() < 0.5:
        rate *= 2 * _traffic(random, length, step)
    sizes = random.lognormal(-0.5, random.uniform(0.2, 1.2), length) * (
        random.random(length) < rate
    )
    return lfilter([1], [1, -np.exp(-1 / between(random, 0.2, 12))], sizes)


def _batches(random: Generator, length: int, step: int) -> Floats:
    """Idle and busy by turns, at no fixed time."""
    busy = between(random, 3, 300)
    lasting = np.array([busy * between(random, 0.2, 20), busy])
    spell = spells(random, length, lasting, random.uniform(0.1, 1.5))
    sizes = random.lognormal(0, between(random, 0.005, 0.6), spell[-1] + 1)
    return lagging(spell % 2 * sizes[spell], between(random, 0.2, 3))


def _levels(random: Generator, length: int, step: int) -> Floats:
    spell = spells(random, length, np.array([between(random, 30, 3000)]), 1.2)
    return random.random(spell[-1] + 1)[spell]


def _drift(random: Generator, length: int, step: int) -> Floats:
    path = wander(random, length, between(random, 3, 5000), between(random, 2.2, 30))
    path = lagging(path, between(random, 0.2, 20) if random.random() < 0.4 else 0.1)
    return np.exp((path * between(random, 0.1, 0.8)).clip(-4, 3)) / 2


def _filling(random: Generator, length: int, step: int) -> Floats:
    """A disk or a heap: it grows, and is cleaned up."""
    slots = between(random, 10, 3000)
    spell = spells(random, length, np.array([slots]), between(random, 0.02, 0.6))
    unrest = between(random, 0.05, 2) * wander(random, length, between(random, 0.3, 50))
    grown = np.cumsum(1 + unrest) / slots
    begun = grown[np.searchsorted(spell, spell)]
    return grown - begun + random.uniform(0, 0.3) * random.random(spell[-1] + 1)[spell]


LOADS: dict[Load, float] = {
    _traffic: 0.22,
    _job: 0.27,
    _cycle: 0.09,
    _spikes: 0.12,
    _batches: 0.1,
    _levels: 0.05,
    _drift: 0.11,
    _filling: 0.04,
}


def _some_loads(random: Generator, count: int) -> list[Load]:
    return [list(LOADS)[at] for at in random.choice(len(LOADS), count, p=list(LOADS.values()))]


def server(random: Generator, length: int, step: int) -> Floats:
    values = np.zeros(length)
    for draw in _some_loads(random, int(random.integers(1, 6))):
        load = draw(random, length, step) * between(random, 0.08, 1)
        if random.random() < 0.2:
            load *= spells(random, length, np.array([between(random, 300, 4000)]), 0.8) % 2
        if random.random() < 0.3:
            unrest = wander(random, length, between(random, 0.3, 10))
            load *= np.exp(between(random, 0.03, 0.5) * unrest)
        values += load
    size = values.std() or 1
    noise = wander(random, length, between(random, 0.2, 4), between(random, 2.5, 30))
    values += size * (between(random, 0.005, 0.7) * noise + between(random, 0.05, 10))
    if random.random() < 0.15:
        values = np.minimum(values, np.quantile(values, random.uniform(0.8, 0.99)))
    if random.random() < 0.25:
        grain = size * between(random, 0.02, 1)
        values = (values / grain).round() * grain
    return values.clip(0)


def troubled_server(random: Generator, length: int, step: int) -> Floats:
    """One with bursts and outages that never come again, and often a level that never returns."""
    values = server(random, length, step)
    size, slots = values.std() or 1, np.arange(length)
    if random.random() < 0.5:
        walk = np.cumsum(random.normal(0, 0.05) + random.standard_t(between(random, 3, 50), length))
        return values + size * between(random, 0.05, 50) * (walk - walk.min())
    for at in random.uniform(0, length, 1 + random.poisson(length / 700)):
        rise, fall = between(random, 0.2, 8), between(random, 0.3, 20)
        if random.random() < 0.3:
            values[int(at) : int(at + 3 * fall)] = 0
        else:
            burst = np.exp(np.minimum((slots - at) / rise, (at - slots) / fall))
            values += size * between(random, 2, 100) * burst
    return values


def reassigned_server(random: Generator, length: int, step: int) -> Floats:
    """One whose work changes without warning, wholly or in part, so that its record misleads."""
    spell = spells(random, length, np.array([between(random, 300, 3000)]), 0.8)
    values = server(random, length, step)
    values *= between(random, 0.02, 1) / (values.std() or 1)
    for _ in range(random.integers(2, 5)):
        [draw] = _some_loads(random, 1)
        load = draw(random, length, step)
        runs = random.random(spell[-1] + 1) < 0.5
        values += between(random, 0.3, 3) * load / (load.std() or 1) * runs[spell]
    return values.clip(0)


def batch_server(random: Generator, length: int, step: int) -> Floats:
    """Nearly idle, or flat out on jobs that come in campaigns."""
    busy, campaign = between(random, 4, 200), between(random, 50, 1000)
    lasting = busy * np.array([between(random, 0.05, 3), 1])
    job = spells(random, length, lasting, random.uniform(0.3, 1.6))
    season = spells(random, length, campaign * np.array([between(random, 0.3, 5), 1]), 1)
    runs = season % 2 * (job % 2)
    sizes = random.random(job[-1] + 1)
    sizes[random.random(len(sizes)) > random.uniform(0, 0.4)] = 1
    # A job starts and ends within a slot.
    load = np.convolve(runs * sizes[job], random.dirichlet(np.ones(2)))[:length]
    load *= 1 + between(random, 0.002, 0.08) * wander(random, length, between(random, 0.3, 10), 4)
    idle = server(random, length, step)
    return (load + between(random, 0.0003, 0.02) * idle / (idle.std() or 1)).clip(0)
