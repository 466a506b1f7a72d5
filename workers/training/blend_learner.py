"""Gradient descent on the blend's pinball loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from app.arrays import Floats, Ints
from app.correction.blend import mixture, network
from app.correction.quantiles import LEVELS
from workers.training.blend_table import Table

WIDTH, WINDOW_WIDTH = 96, 64
# An update looks at so many windows, and at so many steps of each.
WINDOWS, PLACES = 256, 4
RATE, DECAY, WARM_UP = 3e-3, 0.1, 30
AVERAGING = 0.01
# Nearby windows are near copies, so there are far fewer lessons than windows.
DROPOUT = {"window": 0.3, "context": 0.3, "steps": 0.1, "hidden": 0.2, "head": 0.2}
MASK_SIZE = 1 << 20
# The tails have little loss of their own, and the lower one is what glucose alerts read.
LEVEL_WEIGHTS = (3, 1.5, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)


@contextmanager
def one_thread() -> Iterator[None]:
    """The matrices are small: more threads would only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, points: Tensor, shares: Tensor) -> Tensor:
        means, cuts = mixture.pool(points.numpy(), shares.detach().contiguous().numpy())
        context.saved = points.numpy(), cuts, shares.shape[1]
        return torch.from_numpy(means)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[None, Tensor]:
        points, cuts, experts = context.saved
        gradient = mixture.pool_gradient(points, cuts, slopes[0].contiguous().numpy(), experts)
        return None, torch.from_numpy(gradient)


class TorchOps(network.Ops):
    def exp(self, values: Tensor) -> Tensor:
        return values.exp()

    def relu(self, values: Tensor) -> Tensor:
        return values.relu()

    def constant(self, values: Floats) -> Tensor:
        return torch.from_numpy(values)

    def split(self, values: Tensor, rows: tuple[int, ...]) -> list[Tensor]:
        return list(values.split(rows))

    def mix(self, points: Tensor, votes: Tensor) -> Tensor:
        return Pool.apply(points, votes.softmax(0).T).T.contiguous()


class DroppingOps(TorchOps):
    """Masks are cut from one long draw, because fresh ones cost as much as the layers do."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        draw = torch.from_numpy(random.random(MASK_SIZE, np.float32))
        self._masks = {name: (draw > rate) / (1 - rate) for name, rate in DROPOUT.items()}

    def thin(self, values: Tensor, layer: str) -> Tensor:
        start = int(self._random.integers(MASK_SIZE - values.numel()))
        return values * self._masks[layer].as_strided(values.shape, values.stride(), start)


class Learner:
    """Its forecasts are those of a running average of its weights."""

    def __init__(self, table: Table, random: np.random.Generator) -> None:
        self._table, self._random, self._updates = table, random, 0
        self._dropping = DroppingOps(random)
        self._weights = {
            name: torch.tensor(values, dtype=torch.float32, requires_grad=True)
            for name, values in first_weights(table, random).items()
        }
        self._average = {name: values.detach().clone() for name, values in self._weights.items()}
        groups = [
            {"params": [values], "weight_decay": 0.0 if name.endswith("bias") else DECAY}
            for name, values in self._weights.items()
        ]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    @one_thread()
    def learn(self, rows: Ints, importance: Floats, updates: int, pace: float) -> None:
        # Drawing the costly windows more often steadies the gradient.
        odds = np.sqrt(importance[rows])
        drawn = self._random.choice(len(rows), (updates, WINDOWS), p=odds / odds.sum())
        cost = odds * odds.mean()
        for batch in drawn:
            self._updates += 1
            for group in self._optimizer.param_groups:
                group["lr"] = RATE * pace * min(self._updates / WARM_UP, 1)
            places = self._random.integers(self._table.truth.shape[1], size=(PLACES, WINDOWS))
            self._optimizer.zero_grad()
            self._loss(self._dropping, self._weights, rows[batch], places, cost[batch]).backward()
            torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0, foreach=True)
            self._optimizer.step()
            for name, average in self._average.items():
                share = max(AVERAGING, 4 / (4 + self._updates))
                average.lerp_(self._weights[name].detach(), share)

    @one_thread()
    def loss(self, rows: Ints, importance: Floats) -> float:
        places, total = np.arange(min(self._table.truth.shape[1], 12))[:, None], 0.0
        for batch in np.array_split(rows, len(rows) // 128 + 1):
            loss = self._loss(TorchOps(), self._average, batch, places, importance[batch])
            total += len(batch) * loss.item()
        return total / len(rows)

    def snapshot(self) -> dict[str, Floats]:
        return {name: values.numpy().copy() for name, values in self._average.items()}

    def restore(self, snapshot: dict[str, Floats]) -> None:
        for name, values in snapshot.items():
            self._average[name].copy_(torch.from_numpy(values))
            self._weights[name].data.copy_(self._average[name])

    def _loss(
        self, ops: TorchOps, weights: network.Weights, rows: Ints, places: Ints, cost: Floats
    ) -> Tensor:
        table, repeats = self._table, len(places)
        cells = torch.from_numpy((rows * table.truth.shape[1] + places).ravel())

        def at_cells(values: Floats) -> Tensor:
            return torch.from_numpy(values).flatten(0, 1).index_select(0, cells).float()

        inputs = network.Inputs(
            window=torch.from_numpy(table.window[rows]).T,
            errors=torch.from_numpy(table.errors[rows]).permute(1, 2, 0).repeat(1, 1, repeats),
            steps=at_cells(table.steps).T,
            points=at_cells(table.points),
            gaps=at_cells(table.gaps).T.contiguous(),
        )
        context = network.read_window(ops, weights, inputs.window).repeat(1, repeats)
        error = at_cells(table.truth) - network.forecast(ops, weights, context, inputs)
        slope = torch.tensor(LEVELS)[:, None] - (error < 0).float()
        slope *= torch.tensor(LEVEL_WEIGHTS)[:, None]
        return 2 * (error * (slope * torch.from_numpy(cost).float().repeat(repeats))).mean()


def first_weights(table: Table, random: np.random.Generator) -> dict[str, Floats]:
    """Random inner layers, and a last one that gives half of the weight to the backbone."""
    shapes = {
        "window": (WINDOW_WIDTH, table.window.shape[1]),
        "context": (WIDTH, WINDOW_WIDTH),
        "steps": (WIDTH, table.steps.shape[2]),
        "hidden": (WIDTH, WIDTH),
        "head": (sum(network.HEAD_ROWS), WIDTH),
    }
    weights: dict[str, Floats] = {}
    for name, (outputs, inputs) in shapes.items():
        weights[name] = random.normal(0, 0.6 / inputs**0.5, (outputs, inputs))
        if name != "steps":
            weights[f"{name}_bias"] = np.zeros((outputs, 1))
    weights["head"][:] = 0
    weights["head_bias"][0] = 3
    return weights
