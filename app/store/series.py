"""Queries on series."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, case, delete, func, insert, select, update

from app import limits
from app.store import blocks
from app.store.database import chunked
from app.store.tables import series as table

Source = tuple[str, int, int]  # a digest, and the first and last time of its newest run, in ms


@dataclass(slots=True)
class Series:
    """A series' row. Slot `n` starts at `n * step + phase` seconds."""

    id: int | None  # None until it is saved
    name: str
    nonce: int  # keeps a forecast's id from resolving to another series that got the same key
    phase: int
    first_slot: int
    last_slot: int  # before `first_slot` while the series is empty
    closed_slot: int  # the newest slot known to be complete, whatever the clock says
    timezone: str | None = None
    sources: list[Source] = field(default_factory=list)
    last_counter: tuple[Any, ...] | None = None  # a counter's newest samples: see counters.Recent
    unfilled_slot: int | None = None  # the oldest slot that has changed since the last backfill
    filling_slot: int | None = None  # the same, once a backfill has taken it on and until it ends
    written_at: float = 0.0
    version: int = 0
    guard: dict[str, Any] | None = None
    screen: dict[str, Any] | None = None
    rounds_up: bool = False  # see `app.timeline.rounding_edge`

    @property
    def key(self) -> int:
        if self.id is None:
            raise LookupError("the series has not been saved")
        return self.id

    @property
    def is_empty(self) -> bool:
        return self.last_slot < self.first_slot

    def copy(self) -> Series:
        # Several times as fast as `dataclasses.replace`.
        return Series(*_VALUES(self))


_FIELDS = [each.name for each in fields(Series)]
_VALUES = attrgetter(*_FIELDS)
_UNWRITTEN = ("id", "name", "nonce", "phase", "filling_slot", "guard", "screen")
_WRITTEN = [name for name in _FIELDS if name not in _UNWRITTEN]
_OWNED = table.c.collection_id == bindparam("collection")
_ALL = select(*(table.c[name] for name in _FIELDS)).where(_OWNED)
_COUNT = select(func.count()).where(_OWNED)
_BY_NAMES = _ALL.where(table.c.name.in_(bindparam("wanted", expanding=True)))
_BY_IDS = _ALL.where(table.c.id.in_(bindparam("wanted", expanding=True)))
_CHANGE = update(table).where(table.c.id == bindparam("wanted"))


def _load(connection: Connection, query: Any, collection_id: int, **values: Any) -> list[Series]:
    rows = connection.execute(query, {"collection": collection_id, **values})
    return [Series(*row) for row in rows.all()]


def by_names(connection: Connection, collection_id: int, names: Sequence[str]) -> list[Series]:
    pieces = (_load(connection, _BY_NAMES, collection_id, wanted=part) for part in chunked(names))
    return [series for piece in pieces for series in piece]


def by_ids(connection: Connection, collection_id: int, ids: Sequence[int]) -> dict[int, Series]:
    pieces = (_load(connection, _BY_IDS, collection_id, wanted=part) for part in chunked(ids))
    return {series.key: series for piece in pieces for series in piece}


def every(connection: Connection, collection_id: int) -> list[Series]:
    return _load(connection, _ALL.order_by(table.c.id), collection_id)


def page(
    connection: Connection, collection_id: int, *, after: int, limit: int, containing: str | None
) -> list[Series]:
    query = _ALL.where(table.c.id > after).order_by(table.c.id).limit(limit)
    if containing:
        query = query.where(table.c.name.icontains(containing, autoescape=True))
    return _load(connection, query, collection_id)


def count(connection: Connection, collection_id: int) -> int:
    return connection.execute(_COUNT, {"collection": collection_id}).scalar_one()


def count_live(connection: Connection, collection_id: int) -> int:
    query = _COUNT.where(table.c.written_at >= time.time() - limits.IDLE_SECONDS)
    return connection.execute(query, {"collection": collection_id}).scalar_one()


def save(connection: Connection, collection_id: int, members: Sequence[Series]) -> None:
    """Write what readings change, and give new series their ids."""
    known = [
        {name: getattr(series, name) for name in _WRITTEN} | {"wanted": series.id}
        for series in members
        if series.id is not None
    ]
    if known:
        connection.execute(_CHANGE, known)
    if new := {series.name: series for series in members if series.id is None}:
        rows = [
            {name: getattr(series, name) for name in _FIELDS[1:]} | {"collection_id": collection_id}
            for series in new.values()
        ]
        for key, name in connection.execute(
            insert(table).returning(table.c.id, table.c.name), rows
        ):
            new[name].id = key


def change(connection: Connection, series_id: int, **columns: Any) -> None:
    connection.execute(_CHANGE, {"wanted": series_id, **columns})


def change_all(connection: Connection, collection_id: int, **columns: Any) -> None:
    connection.execute(update(table).where(table.c.collection_id == collection_id).values(columns))


def begin_filling(connection: Connection, collection_id: int) -> None:
    """Take on what has changed. It stays marked until a backfill ends, so a crash loses nothing."""
    unfilled, filling = table.c.unfilled_slot, table.c.filling_slot
    oldest = case((unfilled < filling, unfilled), else_=func.coalesce(filling, unfilled))
    change_all(connection, collection_id, filling_slot=oldest, unfilled_slot=None)


def erase(connection: Connection, series_id: int) -> None:
    blocks.erase(connection, [series_id])
    connection.execute(delete(table).where(table.c.id == series_id))
