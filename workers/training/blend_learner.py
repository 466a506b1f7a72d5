"""Gradient descent on the blend's pinball loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from app.arrays import Floats, Ints
from app.correction.blend import mixture, network
from app.correction.quantiles import LEVELS, MEDIAN
from workers.training.blend_table import Table
from workers.training.examples import Progress

# An update looks at so many windows, and at so many steps of each.
WINDOWS, PLACES = 256, 4
DECAY, WARM_UP = 0.1, 30
AVERAGING = 0.01
# Nearby windows are near copies, so there are far fewer lessons than windows.
DROPOUT = {"window": 0.3, "context": 0.3, "steps": 0.1, "hidden": 0.2, "head": 0.2}
MASK_SIZE = 1 << 20
# The tails have little loss of their own, and the lower one is what glucose alerts read.
LEVEL_WEIGHTS = (3, 1.5, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)
# A little squared error makes the median hedge where a miss would be large.
SQUARED, SQUARED_UP_TO = 0.05, 8.0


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

    def __init__(self, random: np.random.Generator, strength: float) -> None:
        self._random = random
        draw = torch.from_numpy(random.random(MASK_SIZE, np.float32))
        rates = {name: strength * rate for name, rate in DROPOUT.items()}
        self._masks = {name: (draw > rate) / (1 - rate) for name, rate in rates.items()}

    def thin(self, values: Tensor, layer: str) -> Tensor:
        start = int(self._random.integers(MASK_SIZE - values.numel()))
        return values * self._masks[layer].as_strided(values.shape, values.stride(), start)


@one_thread()
def learn(
    table: Table,
    importance: Floats,
    start: network.Weights,
    *,
    updates: int,
    rate: float,
    dropout: float,
    progress: Progress,
) -> dict[str, Floats]:
    """A running average of the weights, trained on the windows that have any `importance`."""
    random = np.random.default_rng(0)
    ops = DroppingOps(random, dropout)
    average = {name: torch.tensor(values, dtype=torch.float32) for name, values in start.items()}
    weights = {name: values.clone().requires_grad_() for name, values in average.items()}
    groups = [
        {"params": [values], "weight_decay": 0.0 if name.endswith("bias") else DECAY}
        for name, values in weights.items()
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    # Drawing the costly windows more often steadies the gradient.
    odds = np.sqrt(importance)
    drawn = random.choice(len(odds), (updates, WINDOWS), p=odds / odds.sum())
    usual_odds = odds[odds > 0].mean()
    for done, rows in enumerate(drawn):
        if done % 100 == 0:
            progress(done / updates)
        for group in optimizer.param_groups:
            group["lr"] = rate * (1 - 0.95 * done / updates) * min((done + 1) / WARM_UP, 1)
        places = random.integers(table.truth.shape[1], size=(PLACES, WINDOWS))
        optimizer.zero_grad()
        losses = _losses(ops, weights, table, rows, places, importance[rows])
        (losses * torch.from_numpy(usual_odds / odds[rows])).mean().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0, foreach=True)
        optimizer.step()
        for name, values in average.items():
            values.lerp_(weights[name].detach(), max(AVERAGING, 4 / (5 + done)))
    return {name: values.numpy() for name, values in average.items()}


@one_thread()
def mean_loss(table: Table, importance: Floats, weights: network.Weights, rows: Ints) -> float:
    tensors = {name: torch.from_numpy(values) for name, values in weights.items()}
    places = np.arange(min(table.truth.shape[1], 16))[:, None]
    parts = np.array_split(rows, len(rows) // 128 + 1)
    losses = [_losses(TorchOps(), tensors, table, own, places, importance[own]) for own in parts]
    return torch.cat(losses).mean().item()


def _losses(
    ops: TorchOps,
    weights: network.Weights,
    table: Table,
    rows: Ints,
    places: Ints,
    importance: Floats,
) -> Tensor:
    """Of each of `rows`, over its `places` [place, row]."""
    repeats = len(places)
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
    error = error * torch.from_numpy(importance).float().repeat(repeats)
    slope = torch.tensor(LEVELS)[:, None] - (error < 0).float()
    pinball = 2 * (error * slope * torch.tensor(LEVEL_WEIGHTS)[:, None]).mean(0)
    squared = huber_loss(
        error[MEDIAN], torch.zeros(len(cells)), reduction="none", delta=SQUARED_UP_TO
    )
    return ((pinball + SQUARED * squared) * at_cells(table.emphasis)).view(repeats, -1).mean(0)
