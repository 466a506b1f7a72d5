"""The fitted blend, as it is served."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from app.arrays import Floats
from app.correction.blend import network
from app.correction.blend.evidence import Evidence, gather
from app.correction.quantiles import LEVELS, MEDIAN, PROBITS, at_probits
from app.correction.windows import Correction, Library, Queries

WEIGHTS, SETTINGS = "blend.safetensors", "blend.json"
APPLIED = "blended with the series' own record and the errors of similar windows"
LACKING = "the record is too short or too flat to add anything to the backbone's forecast"
# On a series that rests at one value, the bands shrink to nothing and miss it by a hair. No loss
# notices, so the outer two are widened by these shares of the record's reach.
MARGINS = np.array([-0.01, -0.005, *[0] * (len(LEVELS) - 4), 0.005, 0.01], np.float32)[:, None]


@dataclass(frozen=True)
class Blend:
    """Its state names no series or unit, so a new series is corrected like any other."""

    weights: dict[str, Floats]  # the network's
    trust: float = 1.0  # how far forecasts move from the frozen ones to the network's
    stretch: tuple[float, ...] = (1.0,) * len(LEVELS)  # of each level's probit

    def correct(self, queries: Queries, library: Library) -> Correction:
        return self.weigh(queries, gather(queries, library))

    def weigh(self, queries: Queries, evidence: Evidence) -> Correction:
        applied = evidence.usable
        blended = self.place(queries, evidence, self.propose(evidence))
        return Correction(
            quantiles=np.where(applied[:, None, None], blended, queries.frozen),
            applied=applied,
            reasons=[APPLIED if used else LACKING for used in applied],
            neighbors=evidence.neighbors,
            kept=evidence.neighbors * applied,
            gate=np.where(applied, self.trust, np.nan),
        )

    def propose(self, evidence: Evidence) -> Floats:
        """The network's quantiles, from the frozen median in units."""
        ops, inputs = network.Ops(), network.encode(evidence)
        context = network.read_window(ops, self.weights, inputs.window)
        return network.forecast(ops, self.weights, context, inputs)

    def place(self, queries: Queries, evidence: Evidence, proposed: Floats) -> Floats:
        mixed = evidence.frozen + self.trust * (proposed - evidence.frozen)
        moves = at_probits(mixed + MARGINS * evidence.reach[:, None, None], PROBITS * self.stretch)
        return queries.bounded(
            queries.frozen[:, MEDIAN, None] + evidence.unit[:, None, None] * moves
        )

    def to_files(self) -> dict[str, bytes]:
        settings = json.dumps({"trust": self.trust, "stretch": self.stretch})
        return {WEIGHTS: safetensors.numpy.save(self.weights), SETTINGS: settings.encode()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        settings = json.loads(files[SETTINGS])
        weights = safetensors.numpy.load(files[WEIGHTS])
        return cls(weights, settings["trust"], tuple(settings["stretch"]))
