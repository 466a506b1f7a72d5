"""The fitted blend, as it is served."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from app.arrays import Bools, Floats
from app.correction.blend import network
from app.correction.blend.evidence import EXPERTS, Evidence, gather
from app.correction.quantiles import LEVELS, MEDIAN, PROBITS, at_probits
from app.correction.windows import Correction, Library, Queries

WEIGHTS, SETTINGS = "blend.safetensors", "blend.json"
APPLIED = "blended with the series' own record"
LACKING = "the record is too short or too flat to add anything to the backbone's forecast"
# On a series that rests at one value, the bands shrink to nothing and miss it by a hair. No loss
# notices, so the outer two are widened by these shares of the record's reach.
MARGINS = np.array([-0.01, -0.005, *[0] * (len(LEVELS) - 4), 0.005, 0.01], np.float32)[:, None]
# A short record has not shown how far its series can go. At a lead as long as the record, each
# quantile moves this much farther from the median.
UNSEEN = 0.4 * np.array([1, 1, 1, 0.4, *[0] * (len(LEVELS) - 8), 0.4, 1, 1, 1])[:, None]


@dataclass(frozen=True)
class Proposal:
    """The network's answer, before it is trusted or calibrated."""

    quantiles: Floats  # [query, LEVELS, step]
    reach: Floats  # [query]: the record's mean distance from its newest value
    usable: Bools  # [query]


def propose(weights: network.Weights, queries: Queries, evidence: Evidence) -> Proposal:
    ops, inputs, unit = network.Ops(), network.encode(evidence), evidence.unit
    moves = network.forecast(ops, weights, network.read_window(ops, weights, inputs.window), inputs)
    ahead = np.minimum(np.arange(1, moves.shape[2] + 1) / evidence.slots[:, None, None], 1)
    moves = moves + UNSEEN * ahead * (moves - moves[:, MEDIAN, None])
    quantiles = queries.frozen[:, MEDIAN, None] + unit[:, None, None] * moves
    # One huge reading coarsens the unit for weeks. Moves that are lost in it are only noise.
    blur = evidence.blur[:, None, None]
    moved = quantiles - queries.frozen
    quantiles = queries.frozen + (moved - moved.clip(-blur, blur))
    return Proposal(quantiles, unit * evidence.reach, evidence.usable)


@dataclass(frozen=True)
class Blend:
    """Its state names no series or unit, so a new series is corrected like any other."""

    weights: dict[str, Floats]  # the network's
    trust: float = 1.0  # how far forecasts move from the frozen ones to the network's
    stretch: tuple[float, ...] = (1.0,) * len(LEVELS)  # of each level's probit

    def correct(self, queries: Queries, library: Library) -> Correction:
        return self.weigh(queries, propose(self.weights, queries, gather(queries)))

    def weigh(self, queries: Queries, proposal: Proposal) -> Correction:
        applied, none = proposal.usable, np.zeros(len(queries), np.int64)
        mixed = queries.frozen + self.trust * (proposal.quantiles - queries.frozen)
        mixed += MARGINS * proposal.reach[:, None, None]
        blended = queries.bounded(at_probits(mixed, PROBITS * self.stretch))
        return Correction(
            quantiles=np.where(applied[:, None, None], blended, queries.frozen),
            applied=applied,
            reasons=[APPLIED if used else LACKING for used in applied],
            neighbors=none,
            kept=none,
            gate=np.where(applied, self.trust, np.nan),
        )

    def to_files(self) -> dict[str, bytes]:
        settings = json.dumps({"experts": EXPERTS, "trust": self.trust, "stretch": self.stretch})
        return {WEIGHTS: safetensors.numpy.save(self.weights), SETTINGS: settings.encode()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        settings = json.loads(files[SETTINGS])
        # Weights for other experts may have the right shapes, and would forecast nonsense.
        if settings.get("experts") != list(EXPERTS):
            raise ValueError("The stored blend was fitted to other experts.")
        weights = safetensors.numpy.load(files[WEIGHTS])
        return cls(weights, settings["trust"], tuple(settings["stretch"]))
