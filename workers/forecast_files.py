"""Forecast a data set's series from their last readings, through the serving code."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from app import limits
from app.arrays import Ints
from app.correction.corrector import METHODS
from app.correction.quantiles import LEVELS
from app.correction.scoring import spread
from app.errors import InvalidInput
from app.formats.calendars import is_working_day, on_calendar, time_column
from app.formats.dataset import Dataset
from app.formats.exports import as_text_cell, encode
from app.service import catalog, forecasting
from app.service.targets import ForecastRequest
from app.settings import Settings
from app.store.database import chunked
from app.timeline import DAY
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
    steps: list[Ints]  # of each answer, those to write, from 0
    times: pa.Array  # of each row
    remarks: list[str]  # lines for the user

    def table(self, format: str) -> bytes:
        """A row for each series and step."""
        levels = [f"q{level}" for level in self.answers[0]["quantiles"]]
        columns = (
            {"series": "text", "time": self.times.type, "lead": "whole"}
            | dict.fromkeys(["point", *levels, "frozen_point"], "number")
            | {"method": "text", "status": "text"}
        )
        return b"".join(encode(columns, self._pieces(format), format))

    def _pieces(self, format: str) -> Iterator[dict[str, Any]]:
        done = 0
        for some in chunked(list(zip(self.answers, self.steps, strict=True)), 1000):
            parts = [_rows(answer, steps, format) for answer, steps in some]
            piece = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            yield piece | {"time": self.times.slice(done, len(piece["lead"]))}
            done += len(piece["lead"])


def _rows(answer: dict[str, Any], steps: Ints, format: str) -> dict[str, Any]:
    name = as_text_cell(answer["id"]) if format == "csv" else answer["id"]
    texts = {"series": name, "method": answer["method"], "status": answer["status"]}
    curves = {"point": answer["point"], "frozen_point": answer["frozen"]["point"]}
    curves |= {f"q{level}": curve for level, curve in answer["quantiles"].items()}
    return (
        {"lead": answer["step"] * (steps + 1)}
        | {key: np.full(len(steps), text, object) for key, text in texts.items()}
        | {key: np.asarray(curve)[steps] for key, curve in curves.items()}
    )


def _reach(stream: Stream, step: int, plan: Plan) -> int:
    """Steps to forecast, so that series of working days have the horizon's number of those."""
    week = DAY * np.arange(7)
    if step == DAY and not all(
        is_working_day(week, readings=times, zone=plan.timezone).all()
        for times in stream.times.values()
    ):
        return min(plan.horizon + 2 * math.ceil(plan.horizon / 5), limits.MAX_HORIZON)
    return plan.horizon


def _written(answer: dict[str, Any], readings: Ints, plan: Plan) -> tuple[Ints, Ints]:
    """The steps of an answer that get a row, and their times."""
    step, steps = answer["step"], np.arange(len(answer["point"]))
    start = np.datetime64(answer["start"].removesuffix("Z"), "s").astype(np.int64)
    times = on_calendar(start + step * steps, readings=readings, step=step, zone=plan.timezone)
    if step == DAY:
        steps = steps[is_working_day(times, readings=readings, zone=plan.timezone)]
    return steps[: plan.horizon], times[steps[: plan.horizon]]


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
    stream = Stream(dataset, test_start=0)
    spec = spec_for(dataset, replace(plan, horizon=_reach(stream, dataset.step, plan)))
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
        is_constant = longest > 1 and not any(spread(one.values) for one in dataset.series)
        notes = [f"All are frozen, not corrected: {why_frozen(fitted, is_constant=is_constant)}."]
        notes += [] if is_constant else frozen_advice(fitted, spec, longest)
    for status, count in Counter(a["status"] for a in answers if a["status"] != "ok").items():
        notes.append(f"{count:,} {status}: {STATUSES[status]}.")
    notes += data_notes(dataset) + _floor_notes(answers, dataset)
    if spec.horizon > plan.horizon:
        notes.append("Days of the week that a series always skips get no row.")
    if failures:
        notes.append(f"{len(failures):,} left out. {' '.join(failures[:MOST_FAILURES_SHOWN])}")
    headline = f"Forecast {len(answers):,} series, {counted(plan.horizon, 'step')} ahead"
    steps, times = zip(*(_written(a, stream.times[a["id"]], plan) for a in answers), strict=True)
    column = time_column(np.concatenate(times), spec.step, plan.timezone)
    return Forecasts(answers, list(steps), column, [headline, *(f"  {note}" for note in notes)])


def _floor_notes(answers: list[dict[str, Any]], dataset: Dataset) -> list[str]:
    """Values alone do not tell a temperature that is about to cross zero from a server's load."""
    if dataset.profile != "cloud":
        return []
    floored = {answer["id"] for answer in answers if np.min(answer["point"]) == 0}
    floored &= {series.id for series in dataset.series if series.values.any()}
    floored -= {series.id for series in dataset.series if series.values.min() < 0}
    note = (
        f"For {len(floored):,} series the median stops at 0, the floor of the profile cloud. "
        "If the values can be negative, pass --profile generic."
    )
    return [note] if floored else []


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
