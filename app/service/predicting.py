"""From windows to forecasts: the backbone, the correction, and what is said about each."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import within_bounds
from app.correction.resting import habits
from app.correction.windows import Queries
from app.errors import AftercastError
from app.service.answers import Forecast
from app.service.collection import Collection
from app.service.core import Service
from app.service.correcting import Corrected, correct, uncorrected, warm_readings
from app.service.learned import Learned
from app.service.spec import Thresholds
from app.service.targets import ForecastRequest, Target, as_queries, run_backbone
from app.timeline import is_legal, rfc3339

BATCH = 64
# A forecast is stale once its newest reading is this far behind the clock: both must hold.
STALE_STEPS, STALE_SECONDS = 3, 60
UNSCREENED = {"period": None, "concentration": None, "verdict": "unknown"}
REBUILDING = "the memory was built with another revision or precision of the backbone"


@dataclass(frozen=True)
class Prediction:
    forecast: Forecast
    candidate: Floats | None  # the corrector's own quantiles, where `auto` had any
    corrector_id: int | None
    # Its place among the queries that it was corrected with. None if it may not join the memory.
    window: tuple[Queries, int] | None


Job = tuple[Target, ForecastRequest]


def predict(
    service: Service, collection: Collection, jobs: Sequence[Job]
) -> list[Prediction | AftercastError]:
    """Forecast each target as its request asks. Alike ones share a call of the backbone."""
    learned = service.learned(collection)
    alike = defaultdict(list)
    for place, (_, request) in enumerate(jobs):
        alike[max(request.horizon or 0, collection.frame.horizon)].append(place)
    results: dict[int, Prediction | AftercastError] = {}
    for horizon, places in alike.items():
        for start in range(0, len(places), BATCH):
            batch = places[start : start + BATCH]
            answers = _predict_batch(
                service, collection, learned, [jobs[i] for i in batch], horizon
            )
            results.update(zip(batch, answers, strict=True))
    return [results[place] for place in range(len(jobs))]


def _predict_batch(
    service: Service, collection: Collection, learned: Learned, jobs: list[Job], horizon: int
) -> list[Prediction | AftercastError]:
    # Requests for several methods of one window share its target, and so its frozen forecast.
    distinct = {id(target): target for target, _ in jobs}
    row_of = {key: row for row, key in enumerate(distinct)}
    frozen = run_backbone(service, collection, list(distinct.values()), horizon)
    frozen = frozen[[row_of[id(target)] for target, _ in jobs]]
    by_method = defaultdict(list)
    for place in np.flatnonzero(np.isfinite(frozen).all(axis=(1, 2))).tolist():
        by_method[jobs[place][1].method].append(place)

    failure = AftercastError("The backbone gave a forecast that is not finite.")
    results: list[Prediction | AftercastError] = [failure] * len(jobs)
    serving = collection.serving
    same_model = service.backbone(serving.backbone).identity == serving.identity
    for method, places in by_method.items():
        targets = [jobs[place][0] for place in places]
        queries = as_queries(collection, targets, frozen[places])
        corrector_id = learned.corrector_id
        with service.metrics.stages.labels("correction").time():
            guards = [target.series.guard if target.series else None for target in targets]
            calibration = collection.row.calibration
            corrected = (
                correct(queries, method, learned, guards=guards, calibration=calibration)
                if same_model
                else uncorrected(queries, REBUILDING)
            )
        whole = within_bounds(frozen[places], queries.bounds)
        for row, place in enumerate(places):
            forecast = _forecast(
                collection, learned, jobs[place], queries, corrected, row, whole[row]
            )
            candidate = corrected.candidate
            results[place] = Prediction(
                forecast,
                candidate.quantiles[row] if candidate and candidate.applied[row] else None,
                corrector_id,
                (queries, row) if same_model else None,
            )
            service.metrics.forecasts.labels(method, forecast.method).inc()
    return results


def _forecast(
    collection: Collection,
    learned: Learned,
    job: Job,
    queries: Queries,
    corrected: Corrected,
    row: int,
    frozen: Floats,
) -> Forecast:
    (target, request), correction, frame = job, corrected.correction, collection.frame
    horizon = request.horizon or frame.horizon
    served = frozen = frozen[:, :horizon]
    if applied := bool(correction.applied[row]):
        served = np.hstack([correction.quantiles[row, :, :horizon], frozen[:, frame.horizon :]])
    gate = float(correction.gate[row])
    thresholds = request.thresholds or collection.spec.thresholds_of(target.name)
    facts = _freshness(collection, target) | {
        "habits": _habits(collection, target, thresholds),
        "asked": request.method,
        "start": target.start,
        "corrected_steps": min(horizon, frame.horizon) * applied,
        "levels": list(request.quantiles),
        "bounds": [None if math.isinf(edge) else edge for edge in queries.bounds[row].tolist()],
        "thresholds": {"below": list(thresholds.below), "above": list(thresholds.above)},
        "crossings": learned.corrector.crossing_weights,
        "regime": _regime(target),
        "evidence": {
            "neighbors": int(correction.neighbors[row]),
            "kept": int(correction.kept[row]),
            "gate": None if math.isnan(gate) else round(gate, 4),
            "reason": correction.reasons[row],
        },
    }
    method = corrected.method if applied else "frozen"
    return Forecast(target.series, target.origin, target.start, method, frozen, served, facts)


def _habits(collection: Collection, target: Target, thresholds: Thresholds) -> list[list[float]]:
    """One for each threshold, or none where they would change nothing."""
    values = [*thresholds.below, *thresholds.above]
    # Glucose does not rest, and its chances are calibrated as the quantiles give them.
    if not values or collection.spec.unit:
        return []
    below = [place < len(thresholds.below) for place in range(len(values))]
    found = habits(target.history[-collection.frame.context :], values, below)
    is_plain = all(habit == (value, 0, 0) for habit, value in zip(found, values, strict=True))
    return [] if is_plain else [list(habit) for habit in found]


def stale_seconds(step: int) -> int:
    return max(STALE_STEPS * step, STALE_SECONDS)


def _freshness(collection: Collection, target: Target) -> dict[str, Any]:
    step, length = collection.frame.step, collection.frame.context
    context = target.history[-length:]
    observed = np.flatnonzero(~np.isnan(context))
    last_observed = target.start - int(len(context) - observed[-1]) * step
    off_the_clock = max(time.time() - last_observed, target.start - time.time()) - step
    if len(observed) < warm_readings(length):
        status = "warming_up"
    elif off_the_clock > stale_seconds(step) or target.is_overtaken:
        status = "stale"
    else:
        status = "ok"
    return {
        "status": status,
        "last": float(context[observed[-1]]),
        "last_observed": rfc3339(last_observed),
        "observed_fraction": round(len(observed) / length, 4),
    }


def _regime(target: Target) -> dict[str, Any]:
    screen = target.series and target.series.screen
    if not screen or not is_legal(screen["through"], target.start):
        return UNSCREENED
    return {name: screen[name] for name in UNSCREENED}
