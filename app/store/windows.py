"""Queries on the windows of a collection's memory.

A lineage names the backbone, revision, precision, context and horizon that a window came from.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, select

from app.store.database import chunked, upsert
from app.store.tables import windows as table

WindowRow = Row[Any]

_RECORD = ("id", "series_id", "ends", "center", "deviation", "magnitude", "day_phase")
_RECORD_ARRAYS = ("shape", "residual")


def _in_memory(collection_id: int, lineage: str, since: int = 0) -> ColumnElement[bool]:
    owned = (table.c.collection_id == collection_id) & (table.c.lineage == lineage)
    return owned & (table.c.version > since)


def add(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(upsert(connection.dialect.name, table), rows)


def count(connection: Connection, collection_id: int, lineage: str) -> int:
    query = select(func.count()).where(_in_memory(collection_id, lineage))
    return connection.execute(query).scalar_one()


def ids(connection: Connection, collection_id: int, lineage: str) -> Sequence[int]:
    return connection.scalars(select(table.c.id).where(_in_memory(collection_id, lineage))).all()


def changed_since(
    connection: Connection, collection_id: int, lineage: str, version: int
) -> Iterator[Sequence[WindowRow]]:
    query = select(*(table.c[name] for name in _RECORD + _RECORD_ARRAYS))
    query = query.where(_in_memory(collection_id, lineage, version))
    yield from connection.execute(query.execution_options(yield_per=8192)).partitions()


def outlines(connection: Connection, collection_id: int, lineage: str) -> Sequence[WindowRow]:
    """Each window's id, series_id, origin, ends, low and peak."""
    columns = (table.c[name] for name in ("id", "series_id", "origin", "ends", "low", "peak"))
    return connection.execute(select(*columns).where(_in_memory(collection_id, lineage))).all()


def frozen_of(connection: Connection, window_ids: Sequence[int]) -> dict[int, bytes]:
    query = select(table.c.id, table.c.frozen)
    rows = (connection.execute(query.where(table.c.id.in_(part))) for part in chunked(window_ids))
    return {key: frozen for piece in rows for key, frozen in piece}


def origins(connection: Connection, series_id: int, lineage: str) -> Sequence[int]:
    query = select(table.c.origin).filter_by(series_id=series_id, lineage=lineage)
    return connection.scalars(query.order_by(table.c.origin)).all()


_NEWEST_ORIGIN = select(func.max(table.c.origin)).where(
    table.c.series_id == bindparam("member"), table.c.lineage == bindparam("line")
)


def newest_origin(connection: Connection, series_id: int, lineage: str) -> int | None:
    return connection.scalar(_NEWEST_ORIGIN, {"member": series_id, "line": lineage})


def remove(connection: Connection, window_ids: Sequence[int]) -> None:
    for part in chunked(window_ids):
        connection.execute(delete(table).where(table.c.id.in_(part)))


def remove_unobserved(connection: Connection, collection_id: int, *, keep: int) -> None:
    """Drop all but the newest of the windows whose outcome has closed with too little in it."""
    unobserved = select(table.c.id).filter_by(
        collection_id=collection_id, version=None, settled=True
    )
    remove(
        connection, connection.scalars(unobserved.order_by(table.c.id.desc()).offset(keep)).all()
    )


def remove_other_lineages(connection: Connection, collection_id: int, lineage: str) -> None:
    others = (table.c.collection_id == collection_id) & (table.c.lineage != lineage)
    connection.execute(delete(table).where(others))


def remove_origins(connection: Connection, ranges: Sequence[tuple[int, int, int]]) -> None:
    """Drop the windows in each (series, first origin, last origin)."""
    within = table.c.origin.between(bindparam("first"), bindparam("last"))
    if rows := [{"member": key, "first": first, "last": last} for key, first, last in ranges]:
        connection.execute(
            delete(table).where(table.c.series_id == bindparam("member"), within), rows
        )
