"""A collection's stored forecasts, or their scores, as a table."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats, Ints
from app.correction.quantiles import LEVELS, MEDIAN
from app.correction.scoring import summarise
from app.service import cards
from app.service.answers import Forecast
from app.service.catalog import find_series
from app.service.collection import Collection
from app.service.core import Service
from app.service.forecast_ids import forecast_id
from app.service.scores import SIDES
from app.store import exports
from app.store import series as series_store
from app.store.database import chunked
from app.store.series import Series
from app.timeline import DAY, MONTH, utc_offset

# Each page is read on its own, so a slow download holds no connection.
PAGE = 256
_NAMING = {"series": "text", "forecast_id": "text", "start": "time", "method": "text"}
_LOSSES = ("mse", "mae", "crps")
_SCORES = [(side, loss) for side in SIDES for loss in _LOSSES]
_SCORES += [(side, f"coverage{band}") for side in SIDES[:2] for band in (80, 98)]
COLUMNS = {
    "forecasts": _NAMING
    | {"status": "text", "time": "time", "lead": "whole"}
    | dict.fromkeys(["actual", "point", "frozen_point", *(f"q{q}" for q in LEVELS)], "number"),
    "scores": _NAMING
    | {"steps": "whole"}
    | dict.fromkeys([f"{side}_{loss}" for side, loss in _SCORES], "number"),
}

Columns = dict[str, Any]  # an array each, or one value for all of a forecast's rows
Calendar = Callable[[Ints], Ints]  # from slots' starts to the moments that they stand for


def export(
    service: Service, name: str, table: str, format: str, series_name: str | None = None
) -> Iterator[bytes]:
    """A wrong name raises at once, not when the first bytes are asked for."""
    from app.formats.exports import as_text_cell, encode  # it imports pyarrow

    with service.reading(name) as (connection, collection):
        if series_name is None:
            members = series_store.every(connection, collection.id)
        else:
            members = [find_series(connection, collection, series_name)]
    shown = as_text_cell if format == "csv" else str
    return encode(COLUMNS[table], _pieces(service, collection, members, table, shown), format)


def _pieces(
    service: Service,
    collection: Collection,
    members: Sequence[Series],
    table: str,
    shown: Callable[[str], str],
) -> Iterator[Columns]:
    for group in chunked(members, PAGE):
        by_id, after = {series.key: series for series in group}, None
        held: dict[tuple[int, int, Any], tuple[tuple[int, int], Columns]] = {}
        calendars: dict[int, Calendar] = {}
        while True:
            with service.database.read() as connection:
                rows = exports.page(connection, list(by_id), after=after, limit=PAGE)
                for row in rows:
                    series = by_id[row.series_id]
                    forecast = Forecast.from_row(row, series)
                    if table == "forecasts":
                        part = _steps(connection, collection, series, forecast)
                    elif not (part := _scores(connection, collection, series, forecast, row)):
                        continue
                    part["series"] = shown(series.name)
                    part["forecast_id"] = forecast_id(series, row.origin, row.digest)
                    if series.key not in calendars:
                        calendars[series.key] = _calendar(connection, collection, series)
                    times = calendars[series.key](part.get("time", np.array([forecast.start])))
                    part |= {"start": int(times[0]), "time": times, "method": forecast.method}
                    # As in `GET /scores`, the longest of the repeats counts, and then the first.
                    key = row.series_id, row.origin, row.method if table == "scores" else row.id
                    rank = row.last_slot, -row.id
                    if key not in held or rank > held[key][0]:
                        held[key] = rank, part
            after = rows[-1] if len(rows) == PAGE else None
            # The next page may hold more repeats of this one's last origin.
            unfinished = after and (after.series_id, after.origin)
            if parts := [held.pop(key)[1] for key in list(held) if key[:2] != unfinished]:
                yield _joined(parts)
            if after is None:
                break


def _calendar(connection: Connection, collection: Collection, series: Series) -> Calendar:
    from app.formats.calendars import is_calendar_step, on_calendar  # it imports pandas

    step, zone = collection.spec.step, collection.timezone_of(series)
    if not is_calendar_step(step):
        return lambda starts: starts
    slots, readings = exports.oldest_readings(connection, series)
    if not len(slots):
        readings = np.array([1000 * _stated_start(collection, series)])
    elif step != MONTH:
        # The reading that set where slots begin may have expired, or have had older ones put
        # before it. Any from the same side of the clock's change does as well.
        starts = [collection.time_of(series, slot) for slot in slots.tolist()]
        at_midnight = np.array([not (start + utc_offset(zone, start)) % DAY for start in starts])
        readings = readings[(at_midnight | (readings // 1000 == starts)).argmax() :]
    return partial(on_calendar, readings=readings, step=step, zone=zone)


def _stated_start(collection: Collection, series: Series) -> int:
    """The start of the nearest slot to the oldest that is at midnight, as a stated one would be."""
    zone = collection.timezone_of(series)
    slots = (series.first_slot + away for away in sorted(range(-100, 101), key=abs))
    starts = [collection.time_of(series, slot) for slot in slots]
    at_midnight = (at for at in starts if not at % DAY or not (at + utc_offset(zone, at)) % DAY)
    return next(at_midnight, starts[0])


def _joined(parts: list[Columns]) -> Columns:
    lengths = [len(part["lead"]) if "lead" in part else 1 for part in parts]
    return {
        name: np.concatenate([part[name] for part in parts])
        if isinstance(first, np.ndarray)
        else np.array([part[name] for part in parts], object).repeat(lengths)
        for name, first in parts[0].items()
    }


def _truth(
    connection: Connection, collection: Collection, series: Series, forecast: Forecast
) -> Floats:
    stop = forecast.origin + forecast.served.shape[1]
    return collection.record(connection, series, forecast.origin, stop)


def _steps(
    connection: Connection, collection: Collection, series: Series, forecast: Forecast
) -> Columns:
    step = collection.spec.step
    leads = step * np.arange(1, forecast.served.shape[1] + 1)
    return {
        "status": forecast.facts["status"],
        "time": forecast.start + leads - step,
        "lead": leads,
        "actual": _truth(connection, collection, series, forecast),
        "point": forecast.served[MEDIAN],
        "frozen_point": forecast.frozen[MEDIAN],
        **{f"q{level}": row for level, row in zip(LEVELS, forecast.served, strict=True)},
    }


def _scores(
    connection: Connection, collection: Collection, series: Series, forecast: Forecast, row: Any
) -> Columns:
    """Empty for a forecast that `GET /scores` does not count either."""
    card = row.card
    if not row.settled:
        truth = _truth(connection, collection, series, forecast)
        card = cards.score_so_far(forecast, series, truth, collection.spec)
    if card is None:
        return {}
    scorecard = cards.Cards.unpack([card])
    sides = {side: summarise(scorecard.marks(side)) for side in SIDES}
    steps = int(np.count_nonzero(~np.isnan(scorecard["truth"])))
    return {"steps": steps, **{f"{side}_{loss}": sides[side][loss] for side, loss in _SCORES}}
