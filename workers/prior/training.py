"""Fit the blend's network to simulated collections, from random weights."""

from collections.abc import Iterable

import numpy as np

from app.arrays import Floats
from app.correction.blend import network
from app.correction.blend.evidence import gather
from workers.training.batches import join
from workers.training.blend_learner import learn
from workers.training.blend_table import Table, tabulate_all, weigh_windows
from workers.training.examples import Examples, Progress

WIDTH, WINDOW_WIDTH = 128, 96
PLACES = 12
# Simulated windows hardly overlap, so they need little dropout.
RATE, DROPOUT = 3e-3, 0.3


def train_prior(
    collections: Iterable[Examples], updates: int, progress: Progress
) -> dict[str, Floats]:
    tables, importance = [], []
    for examples in collections:
        tables.append(table := tabulate_all(examples, gather, PLACES, lambda share: None))
        importance.append(weigh_windows(examples, table, np.flatnonzero(table.unit > 0)))
    table = join(tables)
    del tables
    return learn(
        table,
        np.concatenate(importance),
        first_weights(table),
        updates=updates,
        rate=RATE,
        dropout=DROPOUT,
        progress=progress,
    )


def first_weights(table: Table) -> dict[str, Floats]:
    """Random inner layers, and a last one that gives half of the weight to the backbone."""
    shapes = {
        "window": (WINDOW_WIDTH, table.window.shape[1]),
        "context": (WIDTH, WINDOW_WIDTH),
        "steps": (WIDTH, table.steps.shape[2]),
        "hidden": (WIDTH, WIDTH),
        "head": (sum(network.HEAD_ROWS), WIDTH),
    }
    random = np.random.default_rng(0)
    weights: dict[str, Floats] = {}
    for name, (outputs, inputs) in shapes.items():
        weights[name] = random.normal(0, 0.6 / inputs**0.5, (outputs, inputs))
        if name != "steps":
            weights[f"{name}_bias"] = np.zeros((outputs, 1))
    weights["head"][:] = 0
    weights["head_bias"][0] = 3
    return weights
