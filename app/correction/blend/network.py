"""The network, written once for NumPy arrays and torch tensors.

Arrays are [..., feature, column]. In serving a column is a step of one query, so no query shares a
matrix product with another. In training it is any step of any window.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction.blend import mixture
from app.correction.blend.evidence import EXPERTS, Evidence
from app.correction.blend.kernels import SAMPLE_LEVELS
from app.correction.quantiles import LEVELS, MEDIAN

Array = Any
Weights = Mapping[str, Array]

GAPS = len(LEVELS) - 1
# The last layer: votes, the cost of each hindcast error, a pull toward each expert, a shift, and
# three settings for the gaps.
HEAD_ROWS = (len(EXPERTS), 3, len(EXPERTS), 1, GAPS, 4, 4)
# Adds up the gaps between quantiles, outwards from the median.
LADDER = np.tri(len(LEVELS), GAPS, -1, np.float32) - (np.arange(GAPS) < MEDIAN)
# Turns the means of the mixture's slices into gaps. The outermost are guesses, to be stretched.
SLICE_GAPS = np.diff(np.eye(len(mixture.EDGES), dtype=np.float32), axis=0)[[0, *range(10), 9]]
SLICE_GAPS[[1, -2]] /= 2
# Shares four settings among the gaps, in a normal distribution's proportions.
SHARES = np.repeat(np.eye(4, dtype=np.float32), (4, 2, 2, 4), axis=0)
SHARES *= np.array([0.9, 0.48, 0.58, 0.42, 0.52, 0.48, 0.48, 0.52, 0.42, 0.58, 0.48, 0.9])[:, None]
CENTERS = slice(len(SAMPLE_LEVELS) // 2, None, len(SAMPLE_LEVELS))
# Errors and spreads under this many units are hardly told apart.
SMALL = 0.02


@dataclass(frozen=True)
class Inputs:
    window: Array  # [..., feature, 1 or column]
    errors: Array  # [..., 3, EXPERTS, 1 or column]: logarithms of the hindcasts' errors
    steps: Array  # [..., feature, column]
    points: Array  # [..., column, EXPERTS * SAMPLE_LEVELS]
    gaps: Array  # [..., GAPS, column]: between the frozen quantiles


class Ops:
    """What NumPy and torch spell differently, for serving. Training has its own."""

    def exp(self, values: Array) -> Array:
        return np.exp(values)

    def relu(self, values: Array) -> Array:
        return np.maximum(values, 0)

    def constant(self, values: Floats) -> Array:
        return values

    def thin(self, values: Array, layer: str) -> Array:
        """Dropout, which only training applies."""
        return values

    def split(self, values: Array, rows: tuple[int, ...]) -> list[Array]:
        ends = accumulate(rows)
        return [values[..., end - size : end, :] for size, end in zip(rows, ends, strict=True)]

    def mix(self, points: Array, votes: Array) -> Array:
        """The slices' means [..., slice, column], with experts weighed by a softmax of `votes`."""
        odds = np.exp(votes - votes.max(axis=-2, keepdims=True))
        shares = (odds / odds.sum(axis=-2, keepdims=True)).swapaxes(-1, -2)
        means, _ = mixture.pool(
            points.reshape(-1, points.shape[-1]), shares.reshape(-1, len(EXPERTS))
        )
        return means.reshape(*points.shape[:-1], len(mixture.EDGES)).swapaxes(-1, -2)


def encode(evidence: Evidence) -> Inputs:
    samples = evidence.samples
    count, experts, levels, horizon = samples.shape
    low, centers, high = samples[:, :, 0], samples[:, :, len(SAMPLE_LEVELS) // 2], samples[:, :, -1]
    scores = evidence.hindcasts.swapaxes(1, 2)
    errors = np.log(scores[:, :3] + SMALL)
    behind = errors - errors[:, :, 1:].min(axis=2, keepdims=True)
    signed = [evidence.window, centers.mean(axis=2), scores[:, 3], scores[:, 4]]
    window = [squash(np.hstack(signed)), errors[:, 1] / 2, behind.reshape(count, 3 * experts)]
    sides = np.log(np.hstack([centers - low, high - centers]) + SMALL) / 2
    points = np.ascontiguousarray(samples.reshape(count, experts * levels, horizon).swapaxes(1, 2))
    return Inputs(
        window=np.hstack(window)[..., None],
        errors=errors[..., None],
        steps=np.hstack([squash(centers), sides, evidence.clock]),
        points=points,
        gaps=evidence.frozen[:, 1:] - evidence.frozen[:, :-1],
    )


def squash(values: Floats) -> Floats:
    return 0.7 * np.arcsinh(3 * values)


def read_window(ops: Ops, weights: Weights, window: Array) -> Array:
    """What all of a window's steps share."""
    return layer(ops, weights, "context", ops.relu(layer(ops, weights, "window", window)))


def forecast(ops: Ops, weights: Weights, context: Array, inputs: Inputs) -> Array:
    """Quantiles [..., LEVELS, column], from the frozen median in units."""
    hidden = ops.relu(weights["steps"] @ ops.thin(inputs.steps, "steps") + context)
    hidden = hidden + ops.relu(layer(ops, weights, "hidden", hidden))
    votes, strictness, pulls, shift, stretch, keep, extra = ops.split(
        layer(ops, weights, "head", hidden), HEAD_ROWS
    )
    slices = ops.mix(inputs.points, votes - (strictness[..., None, :] * inputs.errors).sum(-3))

    shares, middle = ops.constant(SHARES), len(mixture.EDGES) // 2
    own = ops.constant(SLICE_GAPS) @ (slices - slices[..., middle, None, :])
    own = own + shares @ ops.exp(extra.clip(-12, 5) - 3)
    kept = 1 / (1 + ops.exp((4 - 2 * shares @ keep).clip(-20, 20)))
    gaps = (own + kept * (inputs.gaps - own)) * ops.exp(stretch.clip(-8, 5))
    # A mixture can only choose among its experts. Pulls add and subtract them, within the band.
    center, band = slices[..., middle, None, :], gaps[..., 2:-2, :].sum(-2)[..., None, :]
    apart = inputs.points[..., CENTERS].swapaxes(-1, -2) - center
    pulled = (pulls * apart / (10 + abs(apart) * (5 / (band + 1e-3)))).sum(-2)[..., None, :]
    shifted = shift * gaps[..., 4:8, :].sum(-2)[..., None, :]
    return center + pulled + shifted + ops.constant(LADDER) @ gaps


def layer(ops: Ops, weights: Weights, name: str, values: Array) -> Array:
    return weights[name] @ ops.thin(values, name) + weights[f"{name}_bias"]
