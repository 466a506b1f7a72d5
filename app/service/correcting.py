"""Apply the method that was asked for. `auto` adds online calibration and each series' guard."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import at_probits
from app.correction.race import NEIGHBORS
from app.correction.windows import Correction, Queries
from app.logs import log_failure
from app.service.learned import Learned
from app.timeline import is_legal

logger = logging.getLogger(__name__)

# The methods that report the neighbours they found. For the others they are only counted.
SEARCHING = ("race", "race-tf")
WARM_READINGS = 32
COLD = "the context holds too few readings to correct"
GUARDED = "the correction has lately been losing to the frozen forecast on this series"
BROKEN = "the corrector failed, so the frozen forecast is served"


@dataclass(frozen=True)
class Corrected:
    correction: Correction
    method: str  # what was applied, wherever `correction.applied`
    # From `auto` only: the corrector's own quantiles, which the guard and calibration learn from.
    candidate: Correction | None = None


def uncorrected(queries: Queries, reason: str) -> Corrected:
    size = len(queries)
    none = np.zeros(size, np.int64)
    correction = Correction(
        queries.frozen, np.zeros(size, bool), [reason] * size, none, none, np.full(size, np.nan)
    )
    return Corrected(correction, "frozen")


def correct(
    queries: Queries,
    asked: str,
    learned: Learned,
    *,
    guards: Sequence[dict[str, Any] | None],
    calibration: dict[str, Any] | None,
) -> Corrected:
    if asked == "frozen":
        return uncorrected(queries, "the frozen forecast was asked for")
    try:
        corrected = _apply(queries, asked, learned)
    except Exception as error:
        log_failure(logger, f"The method {asked}", error)
        return uncorrected(queries, BROKEN)
    if asked != "auto" or corrected.method == "frozen":
        return corrected
    candidate = _warm_only(queries, corrected.correction)
    served = _guarded(queries, _calibrated(queries, candidate, calibration), guards)
    return Corrected(served, corrected.method, candidate)


def _apply(queries: Queries, asked: str, learned: Learned) -> Corrected:
    corrector = learned.corrector
    name = corrector.choice if asked == "auto" else asked
    if method := corrector.method(name):
        corrected = Corrected(_finite(queries, method.correct(queries, learned.memory)), name)
    elif asked == "auto" and corrector.is_fitted:
        corrected = uncorrected(queries, "no method beat the frozen forecast on held-out windows")
    else:
        wanted = "a corrector" if asked == "auto" else asked
        corrected = uncorrected(queries, f"there is not yet enough evidence to fit {wanted}")
    if corrected.method in SEARCHING:
        return corrected
    found = learned.memory.count_legal(queries.origins).clip(max=NEIGHBORS)
    return replace(corrected, correction=replace(corrected.correction, neighbors=found))


def warm_readings(context: int) -> int:
    return min(WARM_READINGS, context // 2)


def _warm_only(queries: Queries, correction: Correction) -> Correction:
    """No window with so little context was in the corrector's trial."""
    observed = (~np.isnan(queries.contexts)).sum(axis=1)
    is_warm = observed >= warm_readings(queries.frame.context)
    return correction if is_warm.all() else _weighted(queries, correction, 1.0 * is_warm, COLD)


def _finite(queries: Queries, correction: Correction) -> Correction:
    sound = np.asarray(np.isfinite(correction.quantiles).all(axis=(1, 2)))
    return correction if sound.all() else _weighted(queries, correction, 1.0 * sound, BROKEN)


def _calibrated(
    queries: Queries, correction: Correction, calibration: dict[str, Any] | None
) -> Correction:
    if calibration is None:
        return correction
    usable = correction.applied & is_legal(calibration["through"], queries.origins)
    moved = queries.bounded(at_probits(correction.quantiles, np.array(calibration["probits"])))
    return replace(
        correction, quantiles=np.where(usable[:, None, None], moved, correction.quantiles)
    )


def _guarded(
    queries: Queries, correction: Correction, guards: Sequence[dict[str, Any] | None]
) -> Correction:
    weights = np.array(
        [
            guard["weight"] if guard and is_legal(guard["through"], origin) else 1.0
            for guard, origin in zip(guards, queries.origins.tolist(), strict=True)
        ]
    )
    weights[~correction.applied] = 1
    return correction if (weights == 1).all() else _weighted(queries, correction, weights, GUARDED)


def _weighted(queries: Queries, correction: Correction, weights: Floats, why: str) -> Correction:
    """Keep a share of each correction."""
    share, whole = weights[:, None, None], correction.quantiles
    with np.errstate(invalid="ignore"):
        mixed = queries.bounded(queries.frozen + share * (whole - queries.frozen))
    reasons = [
        reason
        if weight == 1
        else f"{reason}; only {weight:.0%} is used, as {why}"
        if weight
        else why
        for reason, weight in zip(correction.reasons, weights.tolist(), strict=True)
    ]
    return replace(
        correction,
        quantiles=np.select([share == 1, share == 0], [whole, queries.frozen], mixed),
        applied=correction.applied & (weights > 0),
        reasons=reasons,
        gate=np.where(
            weights == 1, correction.gate, weights * np.nan_to_num(correction.gate, nan=1)
        ),
    )
