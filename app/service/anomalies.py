"""Score each reading against the `auto` forecast that was made a fixed lead before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats
from app.correction.anomaly import anomaly_scores
from app.correction.quantiles import LEVELS, MEDIAN
from app.service.answers import Forecast
from app.service.catalog import find_series
from app.service.collection import Collection
from app.service.core import Service
from app.service.plausible import plausible
from app.service.predicting import Prediction, predict
from app.service.targets import ForecastRequest, Target
from app.store import blocks, forecasts
from app.store.series import Series
from app.timeline import rfc3339

# Each may cost a forecast.
MAX_SLOTS_A_PAGE = 500
MOST_STORED_READ = 8 * MAX_SLOTS_A_PAGE
NO_FORECAST = np.full(len(LEVELS), np.nan)


def origin_for(collection: Collection, slot: int) -> int:
    return slot - collection.spec.anomaly_steps + 1


def expectation(collection: Collection, forecast: Forecast | None) -> Floats:
    """The quantiles [LEVELS] at the anomaly lead. NaN if they rest on too few readings."""
    if forecast is None or forecast.facts["status"] == "warming_up":
        return NO_FORECAST
    return forecast.served[:, collection.spec.anomaly_steps - 1]


def score(collection: Collection, series: Series, expected: Floats, values: Floats) -> Floats:
    """`expected` is [LEVELS, reading]. NaN where there is no reading or no forecast."""
    wanted = collection.spec.sensitivity_of(series.name)
    scores = anomaly_scores(
        expected,
        values,
        direction=wanted.direction,
        min_deviation=wanted.min_deviation,
        min_share=wanted.min_share,
    )
    return np.where(np.isnan(values + expected[MEDIAN]), np.nan, scores.round(3))


def forecast_each(
    service: Service, collection: Collection, targets: Sequence[Target]
) -> list[Prediction | None]:
    """`auto` forecasts from what was known at each origin. None where none can be made."""
    request = ForecastRequest((), collection.spec.horizon)
    context = collection.frame.context
    usable = [i for i, each in enumerate(targets) if not np.isnan(each.history[-context:]).all()]
    results = predict(service, collection, [(targets[i], request) for i in usable])
    made = {
        i: each for i, each in zip(usable, results, strict=True) if isinstance(each, Prediction)
    }
    return [made.get(i) for i in range(len(targets))]


def anomalies(
    service: Service,
    name: str,
    series_name: str,
    *,
    start: float | None = None,
    end: float | None = None,
    limit: int = MAX_SLOTS_A_PAGE,
) -> dict[str, Any]:
    """The readings in up to `limit` slots from `start` on, or else in the newest before `end`."""
    with service.reading(name) as (connection, collection):
        series = find_series(connection, collection, series_name)
        last_stop = series.last_slot + 1
        if end is not None:
            last_stop = min(last_stop, collection.slot_from(series, end))
        first = last_stop - limit if start is None else collection.slot_from(series, start)
        first = max(first, series.first_slot)
        stop = max(min(first + limit, last_stop), first)
        # Not masked: an outage that has been excluded is still an anomaly.
        values = plausible(blocks.read(connection, series.key, first, stop), collection.spec)
        slots = first + np.flatnonzero(~np.isnan(values))
        origins = [origin_for(collection, slot) for slot in slots.tolist()]
        made = _stored(connection, collection, series, origins)
        targets = _targets(connection, collection, series, [o for o in origins if o not in made])
    stored = [origin in made for origin in origins]
    made |= {
        p.forecast.origin: p.forecast for p in forecast_each(service, collection, targets) if p
    }
    expected = np.array([expectation(collection, made.get(origin)) for origin in origins])
    expected, values = expected.reshape(-1, len(LEVELS)).T, values[slots - first]
    return {
        "id": series.name,
        "lead": collection.spec.anomaly_steps * collection.spec.step,
        "timestamps": [rfc3339(collection.time_of(series, slot)) for slot in slots.tolist()],
        "values": values,
        "scores": score(collection, series, expected, values),
        "expected": expected[MEDIAN].copy(),
        "lower": expected[0].copy(),
        "upper": expected[-1].copy(),
        "stored": stored,
        "next": rfc3339(collection.time_of(series, stop)) if stop < last_stop else None,
    }


def _stored(
    connection: Connection, collection: Collection, series: Series, origins: list[int]
) -> dict[int, Forecast]:
    """The first that was served at each origin, unless some of its context is now excluded."""
    if not origins:
        return {}
    context = np.zeros(collection.frame.context)
    rows = forecasts.between(
        connection, series.key, first=origins[0], last=origins[-1], limit=MOST_STORED_READ
    )
    return {
        row.origin: Forecast.from_row(row, series)
        for row in rows
        if row.facts["asked"] == "auto"
        and origin_for(collection, row.last_slot) >= row.origin
        and not np.isnan(collection.masked(series, row.origin - len(context), context)).any()
    }


def _targets(
    connection: Connection, collection: Collection, series: Series, origins: list[int]
) -> list[Target]:
    if not (origins := [origin for origin in origins if origin > series.first_slot]):
        return []
    lookback = collection.frame.lookback
    first = max(origins[0] - lookback, series.first_slot)
    record = collection.record(connection, series, first, origins[-1])
    return [
        Target(series, o, collection.time_of(series, o), record[: o - first][-lookback:])
        for o in origins
    ]
