"""The network, written once for NumPy arrays and torch tensors: `xp` is either module.

Arrays are [..., feature, column]. In serving a column is a step of one query, so no query shares a
matrix product with another. In training it is any step of any window.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction.blend.evidence import EXPERTS, Evidence
from app.correction.quantiles import LEVELS, MEDIAN

Array = Any
Weights = Mapping[str, Array]

COUNT = len(EXPERTS)
GAPS = len(LEVELS) - 1
PATHS = 2 * COUNT + 5
# Rows of `Inputs.terms`, and of the last layer.
TERM_ROWS = (COUNT, PATHS, 4 * COUNT, GAPS)
HEAD_ROWS = (COUNT, COUNT, 3, 3, PATHS, 1, GAPS, 4, 4)
# Adds up the gaps between quantiles, outwards from the median.
LADDER = np.tri(len(LEVELS), GAPS, -1, np.float32) - (np.arange(GAPS) < MEDIAN)
# How a normal distribution shares an expert's four gaps among the twelve of a forecast.
SHARES = np.zeros((GAPS, 4), np.float32)
SHARES[range(GAPS), [0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 3, 3]] = [
    *(0.9, 0.48, 0.58, 0.42, 0.52, 0.48),
    *(0.48, 0.52, 0.42, 0.58, 0.48, 0.9),
]
CONSTANTS = {"ladder": LADDER, "shares": SHARES}
SMALL = 0.02


@dataclass(frozen=True)
class Inputs:
    window: Floats  # [query, feature, 1]
    hindcasts: Floats  # [query, 6 * EXPERTS, 1]: offsets, then logarithms of errors
    steps: Floats  # [query, feature, step]
    terms: Floats  # [query, term, step]: what a forecast is mixed from


def encode(evidence: Evidence) -> Inputs:
    count, _, horizon = evidence.centers.shape
    gaps = evidence.gaps
    errors = np.log(evidence.errors + SMALL)
    relative = errors - errors[:, :, 2:].min(axis=2, keepdims=True)
    window = [squash(evidence.window), squash(evidence.offsets), 0.5 * errors[:, 1], relative]
    hindcasts = np.concatenate([evidence.offsets, errors], axis=1)
    moves = np.concatenate([evidence.centers, evidence.paths], axis=1)
    sides = np.concatenate([gaps[:, 0] + gaps[:, 1], gaps[:, 2] + gaps[:, 3]], axis=1)
    steps = [squash(moves), 0.5 * np.log(sides + SMALL), evidence.clock]
    terms = [moves, gaps.reshape(count, 4 * COUNT, horizon), evidence.frozen_gaps]
    return Inputs(
        np.concatenate([part.reshape(count, -1, 1) for part in window], axis=1),
        hindcasts.reshape(count, 6 * COUNT, 1),
        np.concatenate(steps, axis=1),
        np.concatenate(terms, axis=1),
    )


def squash(values: Floats) -> Floats:
    return 0.7 * np.arcsinh(3 * values)


def read_window(xp: ModuleType, weights: Weights, window: Array) -> Array:
    hidden = relu(xp, layer(weights, "window", window))
    return layer(weights, "context", hidden)


def forecast(
    xp: ModuleType, weights: Weights, context: Array, hindcasts: Array, steps: Array, terms: Array
) -> Array:
    """Quantiles [..., LEVELS, column], as distances from the frozen median."""
    hidden = relu(xp, weights["steps"] @ steps + context)
    hidden = hidden + relu(xp, layer(weights, "hidden", hidden))
    head = layer(weights, "head", hidden)
    votes, spread_votes, skill, follow, amounts, shift, stretch, own, extra = split(
        xp, head, HEAD_ROWS
    )
    centers, paths, gaps, frozen_gaps = split(xp, terms, TERM_ROWS)
    offsets, errors = (stacked(part, 3) for part in split(xp, hindcasts, (3 * COUNT,) * 2))

    merit = (skill[..., None, :] * errors).sum(-3)
    trust = softmax(xp, votes - merit)
    drift = (trust[..., None, :, :] * offsets).sum(-2)
    center = (
        total(trust * centers)
        + total(xp.tanh(follow) * drift)
        + total(0.3 * xp.tanh(amounts) * paths)
    )

    mixed = (softmax(xp, spread_votes - merit)[..., None, :, :] * stacked(gaps, 4)).sum(-2)
    mixed = mixed + xp.exp(extra.clip(-12, 5) - 3)
    keep = weights["shares"] @ own
    keep = 0.5 + 0.5 * xp.tanh(keep)
    widths = (keep * frozen_gaps + (1 - keep) * (weights["shares"] @ mixed)) * xp.exp(
        stretch.clip(-8, 5)
    )
    center = center + shift * total(widths[..., 4:8, :])
    return center + weights["ladder"] @ widths


def layer(weights: Weights, name: str, values: Array) -> Array:
    return weights[name] @ values + weights[f"{name}_bias"]


def relu(xp: ModuleType, values: Array) -> Array:
    return np.maximum(values, 0) if xp is np else values.relu()


def split(xp: ModuleType, values: Array, rows: tuple[int, ...]) -> list[Array]:
    if xp is np:
        ends = np.cumsum(rows).tolist()
        return [values[..., end - size : end, :] for size, end in zip(rows, ends, strict=True)]
    return values.split(rows, -2)


def softmax(xp: ModuleType, votes: Array) -> Array:
    if xp is np:
        odds = np.exp(votes - votes.max(axis=-2, keepdims=True))
        return odds / total(odds)
    return votes.softmax(-2)


def stacked(values: Array, groups: int) -> Array:
    return values.reshape(*values.shape[:-2], groups, COUNT, values.shape[-1])


def total(values: Array) -> Array:
    return values.sum(-2)[..., None, :]
