"""Erase a series or a collection, with all that was derived from it."""

import time

from sqlalchemy import Connection

from app.service.catalog import find_series
from app.service.core import Service
from app.service.segments import check_id
from app.store import blocklist, collections, correctors
from app.store import series as series_store


def erase_series(service: Service, name: str, series_name: str, *, block: bool = False) -> None:
    with service.writing(name) as (connection, collection):
        row = collection.row
        if block:
            check_id(series_name)
            blocklist.add(connection, [blocklist.digest_of(name, series_name)])
            if not series_store.by_names(connection, row.id, [series_name]):
                return
        series_store.erase(connection, find_series(connection, collection, series_name).key)
        collections.change(connection, row.id, removals=row.removals + 1, calibration=None)
        _condemn_corrector(connection, row)
        if not series_store.count(connection, row.id):
            correctors.retire(connection, row.id)
        _condemn_borrowers(connection, name)
    service.histories.clear()
    service.database.scrub()


def erase_collection(service: Service, name: str) -> None:
    with service.writing(name) as (connection, collection):
        collections.erase(connection, collection.id)
        _condemn_borrowers(connection, name)
        left = {row.id for row in collections.every(connection)}
    service.forget(left)
    service.database.scrub()


def _condemn_corrector(connection: Connection, row: collections.CollectionRow) -> None:
    """Upkeep refits it, and retires it at the deadline if that has not happened."""
    since = row.erased_at or time.time()
    collections.change(connection, row.id, erasures=row.erasures + 1, erased_at=since)


def _condemn_borrowers(connection: Connection, name: str) -> None:
    for row in collections.every(connection):
        if row.spec.get("gate_from") == name:
            _condemn_corrector(connection, collections.lock(connection, row.name))
