"""Small made-up windows for the tests of the memory and of the methods."""

import numpy as np

from app.correction.quantiles import PROBITS
from app.correction.windows import Queries
from app.memory.memory import Memory
from workers.training import unstored
from workers.training.examples import Examples


def ask(frame, histories, *, origins=0, series=0, timezone="UTC", bounds=(-np.inf, np.inf)):
    """Queries whose frozen forecast repeats the last observed value, with a unit normal spread."""
    histories = [np.asarray(history, float)[-frame.lookback :] for history in histories]
    size = len(histories)
    last = np.array([history[~np.isnan(history)][-1] for history in histories])
    frozen = last[:, None, None] + PROBITS[:, None] + np.zeros(frame.horizon)
    return Queries(
        frame,
        np.zeros(size, int) + series,
        np.zeros(size, int) + origins,
        [timezone] * size,
        histories,
        frozen.clip(*bounds),
        np.tile(np.array(bounds, float), (size, 1)),
    )


def cut(frame, values, *, stride=1):
    """Every `stride`th complete window of [series, slot]."""
    slots = range(frame.context, values.shape[1] - frame.horizon + 1, stride)
    places = [(series, slot) for series in range(len(values)) for slot in slots]
    series, origins = np.array(places).T
    histories = [values[s, :slot] for s, slot in places]
    truth = np.stack([values[s, slot : slot + frame.horizon] for s, slot in places])
    return Examples(ask(frame, histories, origins=origins * frame.step, series=series), truth)


def as_records(examples, rows=None):
    """Ids are the windows' rows in `examples`."""
    ids = np.arange(len(examples)) if rows is None else np.asarray(rows)
    return unstored.as_records(examples.take(ids), ids)


def remember(examples, rows=None):
    memory = Memory(examples.queries.frame)
    memory.add(as_records(examples, rows))
    return memory


def walks(seed, series, slots):
    return 50 + np.random.default_rng(seed).normal(size=(series, slots)).cumsum(axis=1)
