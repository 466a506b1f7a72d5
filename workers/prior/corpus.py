"""Simulated collections of many steps, contexts and horizons, with a backbone's forecasts."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from app.arrays import Floats, Ints
from app.backbones.base import Backbone
from app.correction.windows import Frame
from app.service.correcting import WARM_READINGS
from app.timeline import DAY
from workers.backfill import eligible
from workers.prior.chance import between, lagging, with_gaps
from workers.prior.glucose import glucose
from workers.prior.servers import batch_server, reassigned_server, server, troubled_server
from workers.training.examples import Examples
from workers.training.unstored import cut_examples

WINDOWS, MOST_SERIES = 400, 100
GLUCOSE_SHARE = 0.25
# One collection in so many has series that have only just begun, or windows that follow events.
YOUNG_EVERY, EVENTFUL_EVERY = 10, 3
MACHINES = (troubled_server, server, server, reassigned_server, server, batch_server, server)
# Each choice, and its chance.
GLUCOSE_STEPS = {300: 0.6, 900: 0.4}
SERVER_STEPS = {10: 0.04, 30: 0.06, 60: 0.17, 300: 0.47, 900: 0.1, 3600: 0.14, DAY: 0.02}
CONTEXTS = {128: 0.05, 256: 0.07, 512: 0.88}
HORIZONS = {6: 0.05, 12: 0.1, 24: 0.12, 36: 0.08, 64: 0.62, 128: 0.02, 288: 0.01}


def _pick[Choice](random: Generator, chances: dict[Choice, float]) -> Choice:
    return list(chances)[random.choice(len(chances), p=list(chances.values()))]


def eventful_first(random: Generator, values: Floats, origins: Ints) -> Ints:
    """In a random order that favours those just after a large change.

    Much of the loss lies in such windows, and few of them are drawn by chance.
    """
    odds = lagging(np.abs(values - lagging(values, 6)), 3) ** 1.5
    odds = odds[origins - 1] + 0.15 * odds.mean() + 1e-12
    return origins[np.argsort(random.exponential(size=len(origins)) / odds)]


def simulate_collection(seed: int, backbone: Backbone) -> Examples:
    random = np.random.default_rng(seed)
    is_glucose = random.random() < GLUCOSE_SHARE
    machine = MACHINES[seed % len(MACHINES)]
    draw, steps = (glucose, GLUCOSE_STEPS) if is_glucose else (machine, SERVER_STEPS)
    frame = Frame(_pick(random, steps), _pick(random, CONTEXTS), _pick(random, HORIZONS))
    needed, longest = frame, 2 * frame.lookback
    if seed % YOUNG_EVERY == 0:
        needed, longest = replace(frame, context=WARM_READINGS), 500
    records, series, slots = [], [], []
    count = int(between(random, 20, MOST_SERIES))
    for key in range(count):
        length = needed.context + int(between(random, 400, longest))
        values = draw(random, length, frame.step)
        records.append(with_gaps(random, values.copy()))
        own = eligible(records[-1], needed)
        own = (
            random.permutation(own)
            if seed % EVENTFUL_EVERY
            else eventful_first(random, values, own)
        )
        own = own[: WINDOWS // count]
        series += [key] * len(own)
        slots += own.tolist()
    return cut_examples(
        frame,
        backbone,
        records,
        starts=np.zeros(count, np.int64),
        series=np.array(series),
        slots=np.array(slots),
    )
