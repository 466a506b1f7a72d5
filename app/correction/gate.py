"""Full RACE: a classifier decides whether each proposal is applied."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from app.arrays import Floats
from app.correction.gate_features import gate_features
from app.correction.race import Evidence, explain, gather, shifted
from app.correction.windows import Correction, Library, Queries

if TYPE_CHECKING:
    from xgboost import Booster

DECLINED = "the gate expected the similar windows' errors to do more harm than good"


@dataclass(frozen=True)
class Race:
    """Its state names no series, unit or backbone, so another collection can use it unchanged."""

    trees: bytes  # in XGBoost's own format
    threshold: float

    def correct(self, queries: Queries, library: Library) -> Correction:
        return self.decide(queries, gather(queries, library))

    def decide(self, queries: Queries, evidence: Evidence) -> Correction:
        found, kept = evidence.neighbors.count, evidence.kept.sum(axis=1)
        scores = np.where(kept > 0, self.scores(gate_features(queries, evidence)), np.nan)
        declined = scores < self.threshold
        applied = (kept > 0) & ~declined
        reasons = explain(found, kept)
        return Correction(
            quantiles=shifted(queries, evidence.shift, applied),
            applied=applied,
            reasons=[DECLINED if no else why for no, why in zip(declined, reasons, strict=True)],
            neighbors=found,
            kept=kept,
            gate=scores,
        )

    def scores(self, features: Floats) -> Floats:
        """The chance that each proposal lowers its window's squared error."""
        return self._booster.inplace_predict(features).astype(np.float64)

    @cached_property
    def _booster(self) -> Booster:
        from xgboost import Booster

        booster = Booster(model_file=bytearray(self.trees))
        booster.set_param({"nthread": 1})
        return booster

    def to_files(self) -> dict[str, bytes]:
        settings = json.dumps({"threshold": self.threshold})
        return {"gate.ubj": self.trees, "gate.json": settings.encode()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        return cls(files["gate.ubj"], json.loads(files["gate.json"])["threshold"])
