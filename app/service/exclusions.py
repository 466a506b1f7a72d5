"""Time ranges, such as an outage, that count as gaps. Their readings are kept."""

from typing import Any

from sqlalchemy import Connection

from app import limits
from app.errors import InvalidInput, NotFound, TooLarge
from app.service import jobs
from app.service.catalog import find_series
from app.service.collection import Collection
from app.service.core import Service
from app.store import collections, exclusions, pending, windows
from app.store import series as series_store
from app.timeline import rfc3339


def exclude(
    service: Service, name: str, *, starts: int, ends: int, series_name: str | None, reason: str
) -> dict[str, Any]:
    """Exclude from `starts` up to `ends`, for one series or for all."""
    if ends <= starts:
        raise InvalidInput("end must be after start.")
    with service.writing(name) as (connection, collection):
        if len(collection.exclusions) >= limits.MAX_EXCLUSIONS:
            raise TooLarge(f"The collection is at its limit of {limits.MAX_EXCLUSIONS} exclusions.")
        key = None if series_name is None else find_series(connection, collection, series_name).key
        added = exclusions.add(
            connection, collection.id, series_id=key, starts=starts, ends=ends, reason=reason
        )
        _relearn(connection, collection, key, starts, ends)
    return next(each for each in list_exclusions(service, name) if each["id"] == added)


def list_exclusions(service: Service, name: str) -> list[dict[str, Any]]:
    with service.reading(name) as (_, collection):
        return [
            {
                "id": row.id,
                "series": row.series,
                "start": rfc3339(row.starts),
                "end": rfc3339(row.ends),
                "reason": row.reason,
            }
            for row in collection.exclusions
        ]


def include(service: Service, name: str, exclusion_id: int) -> None:
    with service.writing(name) as (connection, collection):
        row = exclusions.remove(connection, collection.id, exclusion_id)
        if row is None:
            raise NotFound(f"There is no exclusion {exclusion_id} in this collection.")
        _relearn(connection, collection, row.series_id, row.starts, row.ends)


def _relearn(
    connection: Connection, collection: Collection, series_id: int | None, starts: int, ends: int
) -> None:
    """Drop or redo all that was derived from a range."""
    frame, row = collection.frame, collection.row
    if series_id is None:
        members = series_store.every(connection, row.id)
    else:
        members = list(series_store.by_ids(connection, row.id, [series_id]).values())
    touched = []
    for series in members:
        first, last = collection.slots_within(series, starts, ends)
        if first <= series.last_slot and last >= series.first_slot:
            touched.append((series.key, first, last))
            unfilled = first if series.unfilled_slot is None else min(first, series.unfilled_slot)
            series_store.change(connection, series.key, unfilled_slot=unfilled, screen=None)
    windows.remove_origins(
        connection, [(key, a - frame.horizon + 1, b + frame.context) for key, a, b in touched]
    )
    pending.reopen(connection, touched)
    collections.change(connection, row.id, removals=row.removals + 1)
    if touched:
        # Counted as an erasure, so the corrector is replaced even by one that scores worse.
        collections.change(connection, row.id, erasures=row.erasures + 1, calibration=None)
        jobs.request(connection, row.id, "fit")
