"""Queries on what a schedule publishes, and on which process is running it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, select, update

from app.store.database import upsert
from app.store.tables import collections, series
from app.store.tables import outlooks as table

OutlookRow = Row[*tuple[Any, ...]]

_REPLACED = tuple(column.name for column in table.c if not column.primary_key)


def move_lease(connection: Connection, collection_id: int, *, seen: float, until: float) -> bool:
    """Take, renew or end the lease on a schedule, unless another process has moved it."""
    same = (collections.c.id == collection_id) & (collections.c.scheduled_at == seen)
    return bool(
        connection.execute(update(collections).where(same).values(scheduled_at=until)).rowcount
    )


def _live(collection_id: int, step: int, since: float, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Of the series whose newest slot ends no earlier than `since`.

    That slot may be dated ahead of the clock, so the series must have been written to as well.
    """
    newest_end = (series.c.last_slot + 1) * step + series.c.phase
    is_live = (newest_end >= int(since)) & (series.c.written_at >= since - step)
    return select(*columns).where(series.c.collection_id == collection_id, is_live)


def progress(
    connection: Connection, collection_id: int, *, step: int, since: float
) -> Sequence[OutlookRow]:
    """Each live series' slots, with the origin and settings of its outlook if it has one."""
    slots = series.c["id", "phase", "first_slot", "last_slot", "closed_slot"]
    query = _live(collection_id, step, since, *slots, table.c.origin, table.c.settings)
    return connection.execute(query.outerjoin_from(series, table)).all()


def published(
    connection: Connection, collection_id: int, *, step: int, since: float
) -> Sequence[OutlookRow]:
    """Each live series' id and name, with what was last published and until when that holds."""
    columns = *series.c["id", "name"], *table.c["fresh_until", "published"]
    query = _live(collection_id, step, since, *columns)
    return connection.execute(query.outerjoin_from(series, table)).all()


def expected(connection: Connection, series_ids: Sequence[int], settings: int) -> dict[int, bytes]:
    query = select(table.c.series_id, table.c.expected).filter_by(settings=settings)
    rows = connection.execute(query.where(table.c.series_id.in_(series_ids)))
    return {row.series_id: row.expected for row in rows}


def save(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(upsert(connection.dialect.name, table, replace=_REPLACED), rows)
