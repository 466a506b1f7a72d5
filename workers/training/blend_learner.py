"""Gradient descent on the blend's pinball loss."""

import numpy as np
import torch

from app.arrays import Floats, Ints
from app.correction.blend import network
from app.correction.quantiles import LEVELS
from workers.training.blend_table import Table

WIDTH, WINDOW_WIDTH = 96, 64
WINDOWS, PLACES = 256, 4
RATE, DECAY = 4e-3, 0.1
AVERAGING = 0.01
DROPOUT = 0.0
SQUARED = 0.0
POWER = 0.5
LEVEL_WEIGHTS = (2, 1.5, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)


class Learner:
    """Its forecasts are those of a running average of its weights."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._random = np.random.default_rng(0)
        self._weights = {
            name: torch.tensor(values, dtype=torch.float32, requires_grad=True)
            for name, values in first_weights(table, self._random).items()
        }
        self._average = {name: values.detach().clone() for name, values in self._weights.items()}
        self._constants = {name: torch.tensor(v) for name, v in network.CONSTANTS.items()}
        matrices = [v for name, v in self._weights.items() if not name.endswith("bias")]
        biases = [v for name, v in self._weights.items() if name.endswith("bias")]
        groups = [{"params": matrices}, {"params": biases, "weight_decay": 0.0}]
        self._optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.99), weight_decay=DECAY, fused=True
        )
        self._updates = 0

    def learn(self, rows: Ints, importance: Floats, updates: int, pace: float) -> None:
        # Drawing the costly windows more often steadies the gradient.
        odds = importance[rows] ** POWER
        drawn = self._random.choice(len(rows), (updates, WINDOWS), p=odds / odds.sum())
        cost = importance[rows] / odds * odds.mean()
        for batch in drawn:
            self._updates += 1
            for group in self._optimizer.param_groups:
                group["lr"] = RATE * pace * min(self._updates / 30, 1)
            places = self._random.integers(self._table.truth.shape[1], size=(PLACES, WINDOWS))
            self._optimizer.zero_grad()
            self._loss(self._weights, rows[batch], places, cost[batch], DROPOUT).backward()
            torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0, foreach=True)
            self._optimizer.step()
            with torch.no_grad():
                for name, average in self._average.items():
                    average.lerp_(self._weights[name], max(AVERAGING, 4 / (4 + self._updates)))

    def loss(self, rows: Ints, importance: Floats) -> float:
        places = np.arange(min(self._table.truth.shape[1], 16))[:, None]
        return sum(
            len(batch) * self._loss(self._average, batch, places, importance[batch], 0).item()
            for batch in np.array_split(rows, len(rows) // 128 + 1)
        ) / len(rows)

    def snapshot(self) -> dict[str, Floats]:
        return {name: values.numpy().copy() for name, values in self._average.items()}

    def restore(self, snapshot: dict[str, Floats]) -> None:
        for name, values in snapshot.items():
            self._average[name].copy_(torch.from_numpy(values))
            self._weights[name].data.copy_(self._average[name])

    def _loss(
        self,
        weights: dict[str, torch.Tensor],
        rows: Ints,
        places: Ints,
        cost: Floats,
        dropout: float,
    ) -> torch.Tensor:
        table, weights, repeats = self._table, weights | self._constants, len(places)
        cells = torch.from_numpy((rows * table.truth.shape[1] + places).ravel())

        def at_cells(values: Floats) -> torch.Tensor:
            return torch.from_numpy(values).flatten(0, 1).index_select(0, cells).float()

        window = torch.from_numpy(table.window[rows]).T
        if dropout:
            window = window + dropout * torch.randn(window.shape)
        context = network.read_window(torch, weights, window).repeat(1, repeats)
        hindcasts = torch.from_numpy(table.hindcasts[rows]).T.repeat(1, repeats)
        terms = at_cells(table.terms).T.contiguous()
        quantiles = network.forecast(
            torch, weights, context, hindcasts, at_cells(table.steps).T, terms
        )
        error = at_cells(table.truth) - quantiles
        slope = torch.tensor(LEVELS)[:, None] - (error < 0).float()
        slope *= torch.tensor(LEVEL_WEIGHTS)[:, None] * torch.from_numpy(cost).float().repeat(
            repeats
        )
        return 2 * (error * slope).mean()


def first_weights(table: Table, random: np.random.Generator) -> dict[str, Floats]:
    """Random inner layers, and a last one that leaves the frozen forecast nearly as it is."""
    shapes = {
        "window": (WINDOW_WIDTH, table.window.shape[1]),
        "context": (WIDTH, WINDOW_WIDTH),
        "steps": (WIDTH, table.steps.shape[2]),
        "hidden": (WIDTH, WIDTH),
        "head": (sum(network.HEAD_ROWS), WIDTH),
    }
    weights = {
        name: random.normal(0, 0.6 / shape[1] ** 0.5, shape) for name, shape in shapes.items()
    }
    weights |= {
        f"{name}_bias": np.zeros((shapes[name][0], 1)) for name in shapes if name != "steps"
    }
    weights["head"][:] = 0
    votes, spread_votes, *_ = network.split(np, weights["head_bias"], network.HEAD_ROWS)
    votes[0] = spread_votes[0] = 4
    return weights
