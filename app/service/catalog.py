"""Create, describe and list collections, their series and their readings."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sqlalchemy import Connection

from app import limits
from app.arrays import Floats, Ints
from app.errors import Conflict, InvalidInput, NotFound
from app.service import jobs
from app.service.collection import Collection
from app.service.core import Service
from app.service.plausible import check_bounds, check_thresholds
from app.service.segments import check_id
from app.service.spec import Spec
from app.store import blocks, collections, correctors, windows
from app.store import series as series_store
from app.store.series import Series
from app.timeline import rfc3339

# Stored readings would mean something else if one of these changed.
BINDING = ("step", "unit", "aggregate")


def put_collection(service: Service, name: str, spec: Spec) -> dict[str, Any]:
    """Create a collection, or replace its settings."""
    for thresholds in spec.stated_thresholds:
        check_thresholds(thresholds, spec)
    check_bounds(spec)
    serving = service.serving_for(spec)
    spec = spec.model_copy(update={"backbone": serving.backbone})
    stored = spec.model_dump(mode="json")
    if spec.gate_from == name:
        raise InvalidInput("gate_from must name another collection.")
    with service.database.write() as connection:
        if spec.gate_from:
            collections.get(connection, spec.gate_from)
        collections.create_if_absent(connection, name, spec=stored, serving=asdict(serving))
        was = service.view(connection, collections.lock(connection, name))
        if series_store.count(connection, was.id):
            _check_change(was.spec, spec)
            if not was.serving.matches(spec) or was.spec.gate_from != spec.gate_from:
                jobs.request(connection, was.id, "fit")
        elif was.serving != serving or was.spec.step != spec.step:
            correctors.retire(connection, was.id)
            collections.change(connection, was.id, serving=asdict(serving))
        collections.change(connection, was.id, spec=stored)
    return get_collection(service, name)


def _check_change(old: Spec, new: Spec) -> None:
    for field in BINDING:
        if (was := getattr(old, field)) != (wanted := getattr(new, field)):
            raise Conflict(
                f"{field} cannot change from {was!r} to {wanted!r}: the collection holds readings "
                "that would then be misread. Create another collection."
            )


def get_collection(service: Service, name: str) -> dict[str, Any]:
    with service.reading(name) as (connection, collection):
        described = _describe(connection, collection)
    if collection.id in service.memories:
        # The windows that were just counted are then evidence for the caller's next forecast.
        with service.reading(name) as (_, collection):
            service.learned(collection, fresh=True)
    return described


def list_collections(service: Service) -> list[dict[str, Any]]:
    with service.database.read() as connection:
        rows = collections.every(connection)
        return [_describe(connection, service.view(connection, row)) for row in rows]


def _describe(connection: Connection, collection: Collection) -> dict[str, Any]:
    corrector = correctors.get(connection, collection.row.corrector_id)
    return {
        "name": collection.name,
        **collection.spec.model_dump(mode="json"),
        "created": rfc3339(int(collection.row.created)),
        "series": series_store.count(connection, collection.id),
        "serving": asdict(collection.serving),
        "memory": {"windows": windows.count(connection, collection.id, collection.serving.lineage)},
        "corrector": corrector
        and {"id": corrector.id, "created": rfc3339(int(corrector.created)), **corrector.report},
    }


def find_series(connection: Connection, collection: Collection, name: str) -> Series:
    check_id(name)
    if found := series_store.by_names(connection, collection.id, [name]):
        return found[0]
    raise NotFound(f"Series {name!r} is not in this collection.")


def list_series(
    service: Service, name: str, *, after: int, limit: int, containing: str | None
) -> dict[str, Any]:
    with service.reading(name) as (connection, collection):
        page = series_store.page(
            connection, collection.id, after=after, limit=limit + 1, containing=containing
        )
    return {
        "series": [_describe_series(collection, series) for series in page[:limit]],
        "next": str(page[limit - 1].id) if len(page) > limit else None,
    }


def _describe_series(collection: Collection, series: Series) -> dict[str, Any]:
    def moment(slot: int) -> str | None:
        return None if series.is_empty else rfc3339(collection.time_of(series, slot))

    return {
        "id": series.name,
        "first": moment(series.first_slot),
        "last": moment(series.last_slot),
        "timezone": collection.timezone_of(series),
        "verdict": series.screen["verdict"] if series.screen else "unknown",
        "guard": series.guard["weight"] if series.guard else 1.0,
    }


def get_readings(
    service: Service,
    name: str,
    series_name: str,
    *,
    start: float | None = None,
    end: float | None = None,
    last: int | None = None,
    limit: int = limits.MAX_READINGS_A_PAGE,
) -> dict[str, Any]:
    """The filled slots that begin from `start` on and before `end`. `next` is the next `start`."""
    wanted = last or limit + 1
    pages: list[tuple[Ints, Floats]] = [(np.zeros(0, np.int64), np.zeros(0))]
    with service.reading(name) as (connection, collection):
        series = find_series(connection, collection, series_name)
        first, stop = series.first_slot, series.last_slot + 1
        if start is not None:
            first = max(first, collection.slot_from(series, start))
        if end is not None:
            stop = min(stop, collection.slot_from(series, end))
        if first < stop:
            for page in blocks.filled(connection, series.key, first, stop, newest_first=bool(last)):
                pages.append(page)
                if sum(len(slots) for slots, _ in pages) >= wanted:
                    break
    slots, values = map(np.concatenate, zip(*(pages[::-1] if last else pages), strict=True))
    times = slots * collection.spec.step + series.phase
    shown = slice(-last, None) if last else slice(limit)
    return {
        "id": series.name,
        "timestamps": np.datetime_as_string(times[shown].astype("M8[s]"), timezone="UTC").tolist(),
        "values": values[shown],
        "next": rfc3339(int(times[limit])) if not last and len(times) > limit else None,
    }
