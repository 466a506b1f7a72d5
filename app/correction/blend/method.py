"""The fitted blend, as it is served."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from app.arrays import Floats
from app.correction.blend import network
from app.correction.blend.evidence import Evidence, gather
from app.correction.quantiles import MEDIAN
from app.correction.windows import Correction, Library, Queries

FILE = "blend.safetensors"
APPLIED = "blended with the series' own record and the errors of similar windows"
LACKING = "the record is too short or too flat to add anything to the backbone's forecast"


@dataclass(frozen=True)
class Blend:
    """Its state names no series or unit, so a new series is corrected like any other."""

    weights: dict[str, Floats]

    def correct(self, queries: Queries, library: Library) -> Correction:
        return self.weigh(queries, gather(queries, library))

    def weigh(self, queries: Queries, evidence: Evidence) -> Correction:
        inputs, weights = network.encode(evidence), self.weights | network.CONSTANTS
        context = network.read_window(np, weights, inputs.window)
        moves = network.forecast(np, weights, context, inputs.hindcasts, inputs.steps, inputs.terms)
        blended = queries.frozen[:, MEDIAN, None] + evidence.unit[:, None, None] * moves
        applied = evidence.usable
        return Correction(
            quantiles=np.where(applied[:, None, None], queries.bounded(blended), queries.frozen),
            applied=applied,
            reasons=[APPLIED if used else LACKING for used in applied],
            neighbors=evidence.neighbors,
            kept=evidence.neighbors * applied,
            gate=np.full(len(queries), np.nan),
        )

    def to_files(self) -> dict[str, bytes]:
        return {FILE: safetensors.numpy.save(self.weights)}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        return cls(safetensors.numpy.load(files[FILE]))
