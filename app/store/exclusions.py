"""Queries on the time ranges that count as gaps."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from app.store.tables import exclusions as table
from app.store.tables import series

ExclusionRow = Row[Any]


def every(connection: Connection, collection_id: int) -> Sequence[ExclusionRow]:
    query = select(table, series.c.name.label("series")).outerjoin(
        series, table.c.series_id == series.c.id
    )
    return connection.execute(
        query.where(table.c.collection_id == collection_id).order_by(table.c.id)
    ).all()


def add(connection: Connection, collection_id: int, **columns: Any) -> int:
    statement = insert(table).values(collection_id=collection_id, **columns)
    return connection.execute(statement.returning(table.c.id)).scalar_one()


def remove(connection: Connection, collection_id: int, exclusion_id: int) -> ExclusionRow | None:
    statement = delete(table).filter_by(collection_id=collection_id, id=exclusion_id)
    return connection.execute(statement.returning(table)).first()
