"""The chance of being beyond a threshold: at each step, and at any time up to it.

The second does not follow from the first. It is the largest chance so far if the steps move as
one, and far more if they are independent. Only outcomes can say which is nearer the truth.
"""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtr

from app.arrays import Bools, Floats
from app.correction.quantiles import BAND, probit_of

# Independent steps have a novelty of 1. More is possible where the quantiles are too narrow.
MOST_NOVELTY = 2.0
# For `describe`'s features, in order. Fitted on simulated AR processes by benchmarks/crossing.py.
DEFAULT_WEIGHTS = (-0.47, 1.6, -0.21, -0.07, -0.37, -0.16, -0.2, -0.02, 0.01, 0.01)


@dataclass(frozen=True)
class Steps:
    """What the forecast says of a threshold at each [query, step]."""

    chance: Floats
    hazard: Floats  # -log(1 - chance); 0 at the first step, which can add nothing to itself
    features: Floats  # [query, step, feature]


def describe(quantiles: Floats, *, last: Floats, thresholds: Floats, below: Bools | bool) -> Steps:
    # To be above a threshold is to be below it in the mirror image, as LEVELS are symmetric.
    sign = np.where(below, 1, -1)
    quantiles = np.where(sign[..., None, None] > 0, quantiles, -quantiles[:, ::-1])
    deviate = probit_of(quantiles, (sign * thresholds)[:, None])
    chance = ndtr(deviate)
    hazard = -np.log1p(-np.minimum(chance, 1 - 1e-9))
    hazard[:, 0] = 0

    deviate = deviate.clip(-4, 3)
    band = quantiles[:, BAND[1]] - quantiles[:, BAND[0]]
    # A band that is as wide at once as later means noise. One that grows means a smooth path.
    noisiness = np.divide(band[:, :1], band, out=np.ones_like(band), where=band > band[:, :1])
    log_noisiness = np.log(np.maximum(noisiness, 0.02))
    lead = np.arange(1, chance.shape[1] + 1)
    columns = (
        1.0,
        log_noisiness,
        np.log(lead),
        1 / lead,
        deviate,
        deviate * log_noisiness,
        np.maximum(deviate + 1.5, 0),
        np.maximum.accumulate(deviate, axis=1) - deviate,
        deviate[:, :1],
        (sign * (thresholds - last) > 0)[:, None],
    )
    features = np.empty((*chance.shape, len(columns)))
    for place, column in enumerate(columns):
        features[:, :, place] = column
    return Steps(chance, hazard, features)


def novelty(features: Floats, weights: Floats) -> Floats:
    """The share of each step's hazard that earlier steps have not already counted."""
    return MOST_NOVELTY * expit(np.matvec(features, weights))


def at_any_time(chance: Floats, added_hazard: Floats) -> Floats:
    """Start from the largest chance so far, and let each step's new hazard eat into the rest."""
    largest = np.maximum.accumulate(chance, axis=1)
    by_step = largest - (1 - largest) * np.expm1(-added_hazard.cumsum(axis=1))
    # Rounding must not make it dip.
    return np.maximum.accumulate(by_step, axis=1)


@dataclass(frozen=True)
class Crossing:
    """Dips and spikes behave differently, so each direction has its own weights."""

    below: tuple[float, ...] = DEFAULT_WEIGHTS
    above: tuple[float, ...] = DEFAULT_WEIGHTS

    def chances(
        self, quantiles: Floats, *, last: Floats, thresholds: Floats, below: Bools | bool
    ) -> tuple[Floats, Floats]:
        """The chances [query, step] of being strictly beyond: at the step, and at any up to it.

        `quantiles` are [query, LEVELS, step]; `last`, `thresholds` and `below` are [query].
        """
        steps = describe(quantiles, last=last, thresholds=thresholds, below=below)
        weights = np.where(np.asarray(below)[..., None], self.below, self.above)
        share = novelty(steps.features, weights)
        return steps.chance, at_any_time(steps.chance, steps.hazard * share)

    def to_files(self) -> dict[str, bytes]:
        return {"crossing.json": json.dumps({"below": self.below, "above": self.above}).encode()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        weights = json.loads(files["crossing.json"])
        return cls(below=tuple(weights["below"]), above=tuple(weights["above"]))
