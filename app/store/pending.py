"""Forecasts and windows both wait for their outcomes. These queries serve either table."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, select, text, true, update

from app.limits import IDLE_SECONDS, MAX_HORIZON
from app.store.tables import forecasts, series, windows


def is_waiting(table: Table, collection_id: int) -> ColumnElement[bool]:
    # Spelled as in the partial index, or SQLite would not use that.
    return (table.c.collection_id == collection_id) & text(f"NOT {table.name}.settled")


def due(
    connection: Connection, table: Table, collection_id: int, *, over_by: float, limit: int
) -> Sequence[int]:
    """Ids of unsettled rows whose last slot is closed: by a later reading, or by the clock.

    The clock closes a slot that has no reading only once its series has gone idle.
    """
    reached = (table.c.last_slot <= series.c.last_slot) | (
        series.c.written_at < over_by - IDLE_SECONDS
    )
    closed = (table.c.last_slot <= series.c.closed_slot) | (reached & (table.c.ends <= over_by))
    query = select(table.c.id).join(series).where(is_waiting(table, collection_id), closed)
    return connection.scalars(query.limit(limit)).all()


def waiting(connection: Connection, table: Table, ids: Sequence[int]) -> Sequence[Row[Any]]:
    return connection.execute(select(table).where(table.c.id.in_(ids), ~table.c.settled)).all()


def settle(connection: Connection, table: Table, changes: list[dict[str, Any]]) -> None:
    """Mark rows as settled. Each change holds its row's id as `wanted`."""
    if changes:
        statement = update(table).where(table.c.id == bindparam("wanted")).values(settled=True)
        connection.execute(statement, changes)


def reopen(connection: Connection, revisions: Sequence[tuple[int, int, int]]) -> None:
    """Unsettle whatever has its outcome in a revised (series, first slot, last slot)."""
    rows = [{"member": key, "first": first, "last": last} for key, first, last in revisions]
    if rows:
        connection.execute(_REOPEN[forecasts], rows)
        connection.execute(_REOPEN[windows], rows)


_REOPEN = {
    table: update(table)
    .where(
        table.c.series_id == bindparam("member"),
        table.c.origin.between(bindparam("first") - MAX_HORIZON, bindparam("last")),
        table.c.last_slot >= bindparam("first"),
        table.c.settled,
        table.c.get("tracked", true()),
    )
    .values(settled=False)
    for table in (forecasts, windows)
}
