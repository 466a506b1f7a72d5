"""Symbolic periodic memory: mix the frozen median with a projection of what followed its state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import safetensors.numpy
from scipy.special import expit

from app.arrays import Floats, Ints
from app.correction.quantiles import MEDIAN
from app.correction.symbols import payload
from app.correction.tile import recentred
from app.correction.windows import Correction, Library, Queries

__all__ = ["Payloads", "Spm", "look_up", "payload", "project"]

APPLIED = "mixed with what followed the same state in the series' own record"
LACKING = "the record is too short, too flat or too broken to show what follows its last state"


@dataclass(frozen=True)
class Payloads:
    scores: Floats  # [query, horizon]: z-scores under the whole history; NaN where there is none
    center: Floats  # [query, 1]
    deviation: Floats  # [query, 1]


def look_up(queries: Queries) -> Payloads:
    scores = np.full((len(queries), queries.frame.horizon), np.nan)
    center, deviation = np.zeros((len(queries), 1)), np.ones((len(queries), 1))
    for row, history in enumerate(queries.histories):
        observed = history[~np.isnan(history)]
        if len(observed) and observed.min() < observed.max() and (spread := observed.std()):
            center[row], deviation[row] = observed.mean(), spread
            scores[row] = (payload(history, queries.frame.horizon) - center[row]) / spread
    return Payloads(scores, center, deviation)


def project[Array: Any](
    weights: Mapping[str, Array], scores: Array, tanh: Callable[[Array], Array]
) -> Array:
    """The projection of payloads [query, horizon], for NumPy arrays and torch tensors alike."""
    hidden = tanh(scores @ weights["inner"] + weights["inner_bias"])
    return scores + hidden @ weights["outer"] + weights["outer_bias"]


@dataclass(frozen=True)
class Spm:
    weights: dict[str, Floats]  # the projection's, and the logits `shared_gate` and `own_gates`
    series: Ints  # sorted: whose `own_gates` those are. Any other series has the shared gate.

    def correct(self, queries: Queries, library: Library) -> Correction:
        payloads = look_up(queries)
        missing = np.isnan(payloads.scores)
        projected = project(self.weights, np.nan_to_num(payloads.scores), np.tanh)
        retrieved = np.where(missing, np.nan, payloads.center + payloads.deviation * projected)
        gate = np.where(missing.all(axis=1), np.nan, self.gates(queries.series))
        frozen = queries.frozen[:, MEDIAN]
        reasons = [LACKING if lacks else APPLIED for lacks in np.isnan(gate)]
        return recentred(queries, frozen + gate[:, None] * (retrieved - frozen), reasons, gate)

    def gates(self, series: Ints) -> Floats:
        places = np.searchsorted(self.series, series).clip(max=len(self.series) - 1)
        own = np.where(self.series[places] == series, self.weights["own_gates"][places], 0.0)
        return expit(self.weights["shared_gate"] + own)

    def to_files(self) -> dict[str, bytes]:
        return {"spm.safetensors": safetensors.numpy.save({**self.weights, "series": self.series})}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        weights = safetensors.numpy.load(files["spm.safetensors"])
        series = weights.pop("series")
        return cls(weights, series)
