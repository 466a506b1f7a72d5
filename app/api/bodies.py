"""What callers send."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, PlainValidator, StrictBool, model_validator

from app import limits
from app.correction.corrector import METHODS
from app.service.observe import Outcome
from app.service.segments import Segment
from app.service.spec import NO_NUL, AnyThresholds, Number, Strict, Timezone, Whole
from app.service.targets import Anonymous, ForecastRequest, Query

LATEST_TIME = 253_402_000_000  # the year 9999


def to_seconds(value: Any) -> float:
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value.upper())
        except ValueError:
            raise ValueError(f"{value[:40]!r} is not an RFC 3339 time") from None
        if moment.tzinfo is None:
            raise ValueError(f"{value!r} needs a 'Z' or an offset, such as +01:00")
        value = moment.timestamp()
    if type(value) not in (int, float) or not limits.EARLIEST_TIME <= value <= LATEST_TIME:
        raise ValueError("a time is RFC 3339 or Unix seconds (not milliseconds), from 1900 on")
    return value


Moment = Annotated[float, PlainValidator(to_seconds, json_schema_input_type=datetime | float)]
Values = Annotated[
    list[Number | None],
    Field(max_length=limits.MAX_READINGS_A_REQUEST, fail_fast=True, description="null is a gap."),
]
SeriesId = Annotated[str, Field(min_length=1, max_length=limits.MAX_ID_BYTES)]
Many = Field(max_length=limits.MAX_SERIES_A_REQUEST, fail_fast=True)


def example(body: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class QueryBody(Strict):
    """An id alone, an id with readings, or values alone for a window that ends now."""

    id: SeriesId | None = None
    values: Values | None = None
    start: Moment | None = Field(None, description="The time of the first value; one a step.")
    timestamps: Annotated[list[Moment], Field(fail_fast=True)] | None = None
    timezone: Timezone | None = None
    source: str | None = Field(None, max_length=256, description="The sensor. The newest wins.")
    counter: StrictBool = Field(False, description="The values are totals, stored as rates.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        timed = (self.start is not None) + (self.timestamps is not None)
        if self.id is not None and self.values is not None:
            if timed != 1:
                raise ValueError("values need either start or timestamps")
            if self.timestamps is not None and len(self.timestamps) != len(self.values):
                raise ValueError(
                    f"has {len(self.timestamps)} timestamps for {len(self.values)} values"
                )
        elif self.id is None and self.values is None:
            raise ValueError("needs an id, values, or both")
        elif timed or self.timezone or self.source or self.counter:
            raise ValueError(
                "start, timestamps, timezone, source and counter need an id and values"
            )
        return self

    def to_segment(self) -> Segment:
        times = None
        if self.timestamps is not None:
            times = np.rint(np.array(self.timestamps, np.float64) * 1000).astype(np.int64)
        values = np.array(self.values, np.float64)
        return Segment(
            self.id or "", values, self.start, times, self.timezone, self.source, self.counter
        )

    def to_query(self) -> Query:
        if self.id is None:
            return Anonymous(np.array(self.values, np.float64))
        return self.id if self.values is None else self.to_segment()


class SeriesBody(QueryBody):
    """Readings of one series, with `start` or with `timestamps`."""

    id: SeriesId
    values: Values


class ReadingsBody(Strict):
    model_config = example(
        {"series": [{"id": "p1", "start": "2026-01-05T08:00:00Z", "values": [112, 118, None, 131]}]}
    )
    series: Annotated[list[SeriesBody], Many]


class ForecastsBody(Strict):
    model_config = example({"series": [{"id": "p1"}], "horizon": 12, "thresholds": {"below": [70]}})
    series: Annotated[list[QueryBody], Many, Field(min_length=1)]
    horizon: Whole | None = Field(None, ge=1, le=limits.MAX_HORIZON)
    quantiles: list[Annotated[float, Field(strict=True, ge=0.01, le=0.99)]] = Field(
        [0.1, 0.5, 0.9], max_length=limits.MAX_QUANTILES
    )
    method: Literal[METHODS] = "auto"  # type: ignore[valid-type]
    thresholds: AnyThresholds | None = Field(None, description="A plain list means both ways.")
    store: StrictBool = True

    def to_request(self) -> ForecastRequest:
        queries = [query.to_query() for query in self.series]
        levels = sorted(set(self.quantiles))
        return ForecastRequest(
            queries, self.horizon, levels, self.method, self.thresholds, self.store
        )


class OutcomeBody(Strict):
    forecast_id: str = Field(max_length=100)
    values: Values


class OutcomesBody(Strict):
    model_config = example({"outcomes": [{"forecast_id": "from a forecast", "values": [140, 143]}]})
    outcomes: Annotated[list[OutcomeBody], Many]

    def to_outcomes(self) -> list[Outcome]:
        return [Outcome(o.forecast_id, np.array(o.values, np.float64)) for o in self.outcomes]


class FitBody(Strict):
    pass


class ExclusionBody(Strict):
    model_config = example(
        {"start": "2026-01-05T08:00:00Z", "end": "2026-01-05T09:30:00Z", "reason": "load test"}
    )
    start: Moment
    end: Moment
    series: SeriesId | None = Field(None, description="Left out, it holds for every series.")
    reason: str = Field("", max_length=500, pattern=NO_NUL)


class WebhookSecretBody(Strict):
    model_config = example({})
    secret: str | None = Field(None, description="The sender's own. Left out, one is made.")


class NightscoutTargetBody(Strict):
    model_config = example({"series": "p1", "timezone": "Europe/Berlin"})
    series: SeriesId
    timezone: Timezone | None = None


class BacktestBody(Strict):
    model_config = example({"kind": "backtest", "dataset": "ward", "horizon": 24})
    kind: Literal["backtest"]
    dataset: str = Field(max_length=200)
    backbone: str | None = Field(None, max_length=1024)
    context: Whole = Field(512, ge=2, le=limits.MAX_CONTEXT)
    horizon: Whole | None = Field(
        None, ge=1, le=limits.MAX_HORIZON, description="Left out, 64, or half of a shorter test."
    )
    test_start: Moment | None = None


class StudyBody(Strict):
    model_config = example({"kind": "study", "dataset": "public", "study": "race"})
    kind: Literal["study"]
    dataset: str = Field(max_length=200)
    study: Literal["race", "regime"]
    profile: Literal["smoke", "quick", "paper"] = "quick"
