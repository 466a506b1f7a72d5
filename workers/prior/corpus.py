"""Simulated collections of many steps, contexts and horizons, with a backbone's forecasts."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from app.backbones.base import Backbone
from app.correction.windows import Frame
from app.service.correcting import WARM_READINGS
from app.timeline import DAY
from workers.backfill import eligible
from workers.prior.chance import between, with_gaps
from workers.prior.glucose import glucose
from workers.prior.servers import server, troubled_server
from workers.training.examples import Examples
from workers.training.unstored import cut_examples

WINDOWS, MOST_SERIES = 400, 100
GLUCOSE_SHARE = 0.25
# One collection in so many has series that have only just begun, or servers in trouble.
YOUNG_EVERY, TROUBLED_EVERY = 10, 7
# Each choice, and its chance.
GLUCOSE_STEPS = {300: 0.6, 900: 0.4}
SERVER_STEPS = {10: 0.04, 30: 0.06, 60: 0.17, 300: 0.47, 900: 0.1, 3600: 0.14, DAY: 0.02}
CONTEXTS = {128: 0.05, 256: 0.07, 512: 0.88}
HORIZONS = {6: 0.05, 12: 0.1, 24: 0.12, 36: 0.08, 64: 0.62, 128: 0.02, 288: 0.01}

Choice = TypeVar("Choice")


def _pick(random: Generator, chances: dict[Choice, float]) -> Choice:
    return list(chances)[random.choice(len(chances), p=list(chances.values()))]


def simulate_collection(seed: int, backbone: Backbone) -> Examples:
    random = np.random.default_rng(seed)
    is_glucose = random.random() < GLUCOSE_SHARE
    machine = troubled_server if seed % TROUBLED_EVERY == 0 else server
    draw, steps = (glucose, GLUCOSE_STEPS) if is_glucose else (machine, SERVER_STEPS)
    frame = Frame(_pick(random, steps), _pick(random, CONTEXTS), _pick(random, HORIZONS))
    needed, longest = frame, 2 * frame.lookback
    if seed % YOUNG_EVERY == 0:
        needed, longest = replace(frame, context=WARM_READINGS), 500
    records, series, slots = [], [], []
    count = int(between(random, 20, MOST_SERIES))
    for key in range(count):
        length = needed.context + int(between(random, 400, longest))
        records.append(with_gaps(random, draw(random, length, frame.step)))
        own = random.permutation(eligible(records[-1], needed))[: WINDOWS // count]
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
