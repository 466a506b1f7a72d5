"""Keep each series' regime screen current. Forecasts only read the stored one."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

from app.correction import regime
from app.service.catalog import find_series
from app.service.collection import Collection
from app.service.core import Service
from app.store import series as series_store
from app.store.series import Series

MOST_SLOTS = 50_000
# A screen is redone once its series has grown by this share.
GROWTH = 0.1
SCREENED_FOR_A_REQUEST = 50
FIELDS = [field.name for field in fields(regime.Screen)]


def _span(series: Series) -> int:
    return series.last_slot + 1 - series.first_slot


def outdated(collection: Collection, members: Sequence[Series]) -> list[Series]:
    """Series whose screen is missing or behind, those with none first."""

    def is_behind(series: Series) -> bool:
        screen = series.screen
        if screen is None or screen["context"] != collection.frame.context:
            return not series.is_empty
        return _span(series) - screen["span"] > GROWTH * min(screen["span"], MOST_SLOTS)

    return sorted(filter(is_behind, members), key=lambda series: series.screen is not None)


def refresh(service: Service, collection: Collection, series: Series) -> regime.Screen:
    stop = series.last_slot + 1
    with service.database.read() as connection:
        values = collection.record(
            connection, series, max(series.first_slot, stop - MOST_SLOTS), stop
        )
    context = collection.frame.context
    screen = regime.screen(values, context) or regime.combine([], context)
    basis = {"through": collection.time_of(series, stop), "span": _span(series), "context": context}
    series.screen = asdict(screen) | basis
    with service.database.write(durable=False) as connection:
        series_store.change(connection, series.key, screen=series.screen)
    return screen


def screen(service: Service, name: str, series_name: str | None = None) -> dict[str, Any]:
    with service.reading(name) as (connection, collection):
        if series_name is None:
            members = series_store.every(connection, collection.id)
        else:
            members = [find_series(connection, collection, series_name)]
    for series in outdated(collection, members)[:SCREENED_FOR_A_REQUEST]:
        refresh(service, collection, series)
    screens = [
        regime.Screen(*(series.screen[field] for field in FIELDS))
        for series in members
        if series.screen and series.screen["verdict"] != "unknown"
    ]
    if series_name is not None and screens:
        return asdict(screens[0]) | {"series": 1}
    return asdict(regime.combine(screens, collection.frame.context)) | {"series": len(screens)}
