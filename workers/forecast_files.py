"""Forecast a data set's series from their last readings, through the serving code."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app import limits
from app.correction.corrector import METHODS
from app.correction.quantiles import LEVELS
from app.errors import InvalidInput
from app.formats.dataset import Dataset
from app.formats.exports import as_text_cell, encode
from app.service import catalog, forecasting
from app.service.targets import ForecastRequest
from app.settings import Settings
from app.store.database import chunked
from workers.backtest.advice import counted, data_notes, frozen_advice, why_frozen
from workers.backtest.replay import NAME, SERIES_A_REQUEST, Plan, feed, private_service, spec_for
from workers.backtest.stream import Stream
from workers.fit import fit
from workers.training.examples import Progress

FIT_SHARE = 0.9
MOST_FAILURES_SHOWN = 5
STATUSES = {
    "stale": "the last reading is not recent, and the forecast starts there, not now",
    "warming_up": "there are too few readings to rely on the forecast",
}


@dataclass(frozen=True)
class Forecasts:
    answers: list[dict[str, Any]]  # as the API gives them
    remarks: list[str]  # lines for the user

    def table(self, format: str) -> bytes:
        """A row for each series and step."""
        levels = [f"q{level}" for level in self.answers[0]["quantiles"]]
        columns = (
            {"series": "text", "time": "time", "lead": "whole"}
            | dict.fromkeys(["point", *levels, "frozen_point"], "number")
            | {"method": "text", "status": "text"}
        )
        pieces = (_rows(answers, format) for answers in chunked(self.answers, 1000))
        return b"".join(encode(columns, pieces, format))


def _rows(answers: list[dict[str, Any]], format: str) -> dict[str, Any]:
    steps, step = len(answers[0]["point"]), answers[0]["step"]
    leads = np.tile(step * np.arange(1, steps + 1), len(answers))
    starts = np.array([a["start"].removesuffix("Z") for a in answers], "M8[s]").astype(np.int64)
    names = [as_text_cell(a["id"]) if format == "csv" else a["id"] for a in answers]
    return {
        "series": np.array(names, object).repeat(steps),
        "time": starts.repeat(steps) + leads - step,
        "lead": leads,
        "point": np.concatenate([a["point"] for a in answers]),
        **{
            f"q{level}": np.concatenate([a["quantiles"][level] for a in answers])
            for level in answers[0]["quantiles"]
        },
        "frozen_point": np.concatenate([a["frozen"]["point"] for a in answers]),
        **{key: np.repeat([a[key] for a in answers], steps) for key in ("method", "status")},
    }


def checked_request(method: str, levels: Sequence[float]) -> ForecastRequest:
    if method not in METHODS:
        raise InvalidInput(f"--method: {method!r} is not one of {', '.join(METHODS)}.")
    if len(levels) > limits.MAX_QUANTILES or not all(LEVELS[0] <= q <= LEVELS[-1] for q in levels):
        raise InvalidInput(
            f"--quantile: give at most {limits.MAX_QUANTILES} levels, "
            f"each from {LEVELS[0]} to {LEVELS[-1]}."
        )
    return ForecastRequest([], quantiles=sorted(set(levels)), method=method, store=False)


def forecast_dataset(
    dataset: Dataset, plan: Plan, request: ForecastRequest, settings: Settings, progress: Progress
) -> Forecasts:
    spec, stream = spec_for(dataset, plan), Stream(dataset, test_start=0)
    answers, failures, fitted = [], [], None
    with private_service(settings) as service:
        catalog.put_collection(service, NAME, spec)
        feed(service, stream, math.inf)
        if request.method != "frozen":
            fitted = fit(service, NAME, lambda done: progress(FIT_SHARE * done))["corrector"]
        with service.reading(NAME) as (_, collection):
            service.learned(collection, fresh=True)
        for names in chunked(list(stream.times), SERIES_A_REQUEST):
            [answer] = forecasting.answer(service, NAME, [replace(request, queries=names)])
            answers += answer.forecasts
            failures += [str(error) for _, error in answer.errors]
            progress(FIT_SHARE + (1 - FIT_SHARE) * len(answers) / len(stream.times))
    if not answers:
        raise InvalidInput(f"No series can be forecast. {failures[0]}")

    notes = _method_notes(answers, fitted if request.method == "auto" else None)
    if request.method == "auto" and (not fitted or fitted["method"] == "frozen"):
        longest = max(map(len, stream.times.values()))
        notes = [f"All are frozen, not corrected: {why_frozen(fitted)}."]
        notes += frozen_advice(fitted, spec, longest)
    for status, count in Counter(a["status"] for a in answers if a["status"] != "ok").items():
        notes.append(f"{count:,} {status}: {STATUSES[status]}.")
    notes += data_notes(dataset)
    if failures:
        notes.append(f"{len(failures):,} left out. {' '.join(failures[:MOST_FAILURES_SHOWN])}")
    headline = f"Forecast {len(answers):,} series, {counted(plan.horizon, 'step')} ahead"
    return Forecasts(answers, [headline, *(f"  {note}" for note in notes)])


def _method_notes(answers: list[dict[str, Any]], fitted: dict[str, Any] | None) -> list[str]:
    notes = []
    for method, count in Counter(a["method"] for a in answers).most_common():
        if method == "frozen":
            reasons = Counter(a["evidence"]["reason"] for a in answers if a["method"] == "frozen")
            notes.append(f"{count:,} frozen, not corrected: {reasons.most_common(1)[0][0]}.")
        elif fitted:
            gain = fitted["trials"][method]["gain"]
            notes.append(
                f"{count:,} corrected by {method}, which gained {gain:.1%} on held-out history."
            )
        else:
            notes.append(f"{count:,} corrected by {method}.")
    return notes
