"""Erase a series or a collection, with all that was derived from it."""

import contextlib
import time

from sqlalchemy import Connection

from app import limits
from app.errors import NotFound, Unavailable
from app.service.collection import Collection
from app.service.core import Service
from app.service.segments import check_id
from app.store import blocklist, collections, correctors, scrubs, senders, tables
from app.store import series as series_store
from app.store.database import ERASURE_LOCK

REWRITE_SECONDS = limits.ERASURE_DEADLINE_SECONDS / 2


def erasing(
    service: Service, name: str
) -> contextlib.AbstractContextManager[tuple[Connection, Collection]]:
    """One at a time: each locks its borrowers too, so two could deadlock."""
    return service.writing(name, turn=ERASURE_LOCK)


def erase_series(service: Service, name: str, series_name: str, *, block: bool = False) -> bool:
    """Whether there was such a series. An id can be blocked, or have a target, before there is."""
    check_id(series_name)
    with erasing(service, name) as (connection, collection):
        row = collection.row
        if block:
            blocklist.add(connection, [blocklist.digest_of(name, series_name)])
        targets = senders.revoke(connection, tables.nightscout_targets, row.id, series=series_name)
        if found := series_store.by_names(connection, row.id, [series_name]):
            series_store.erase(connection, found[0].key)
            collections.change(connection, row.id, calibration=None)
            unlearn(connection, row)
        elif not (block or targets):
            raise NotFound(f"Series {series_name!r} is not in this collection.")
        scrubs.request(connection, rewrite_within=REWRITE_SECONDS)
    _finish(service)
    return bool(found)


def erase_collection(service: Service, name: str) -> None:
    with erasing(service, name) as (connection, collection):
        blocklist.add(connection, [blocklist.digest_of_collection(collection.row)])
        collections.erase(connection, collection.id)
        _condemn_borrowers(connection, name)
        scrubs.request(connection, rewrite_within=REWRITE_SECONDS)
        left = {row.id for row in collections.every(connection)}
    service.forget(left)
    _finish(service)


def unlearn(connection: Connection, row: collections.CollectionRow) -> None:
    """Tell every replica that windows have gone, and doom what was fitted on them."""
    collections.change(connection, row.id, removals=row.removals + 1)
    _condemn_corrector(connection, row)
    if not series_store.count(connection, row.id):
        correctors.retire(connection, row.id)
    _condemn_borrowers(connection, row.name)


def _finish(service: Service) -> None:
    service.histories.clear()
    # The erasure has been committed, and upkeep tries again.
    with contextlib.suppress(Unavailable):
        scrubs.attempt(service.database)


def _condemn_corrector(connection: Connection, row: collections.CollectionRow) -> None:
    """Upkeep refits it, and retires it at the deadline if that has not happened."""
    since = row.erased_at or time.time()
    collections.change(connection, row.id, erasures=row.erasures + 1, erased_at=since)


def _condemn_borrowers(connection: Connection, name: str) -> None:
    """A gate can be borrowed from a collection that borrowed it, and settings can change."""
    rows = collections.every(connection)
    lenders = {row.name: _lenders(connection, row) for row in rows}
    reached = {name}
    while more := {each for each in lenders if lenders[each] & reached} - reached:
        reached |= more
    for borrower in sorted(reached - {name}):
        _condemn_corrector(connection, collections.lock(connection, borrower))


def _lenders(connection: Connection, row: collections.CollectionRow) -> set[str | None]:
    corrector = correctors.get(connection, row.corrector_id) if row.corrector_id else None
    return {row.spec.get("gate_from"), corrector.report.get("gate_from") if corrector else None}
