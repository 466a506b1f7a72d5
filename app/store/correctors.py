"""Queries on fitted correctors. A collection keeps only the one in use."""

import time
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from app.store import collections
from app.store.tables import corrector_files as files_table
from app.store.tables import correctors as table


def get(connection: Connection, corrector_id: int | None) -> Row[Any] | None:
    return connection.execute(select(table).where(table.c.id == corrector_id)).first()


def files(connection: Connection, corrector_id: int) -> dict[str, bytes]:
    query = select(files_table.c.name, files_table.c.data).filter_by(corrector_id=corrector_id)
    return {name: data for name, data in connection.execute(query).all()}  # noqa: C416


def retire(connection: Connection, collection_id: int) -> None:
    connection.execute(delete(table).where(table.c.collection_id == collection_id))
    collections.change(connection, collection_id, corrector_id=None, calibration=None)


def install(
    connection: Connection,
    collection_id: int,
    contents: dict[str, bytes],
    *,
    report: dict[str, Any],
    erasures: int,
    newest_window: int,
) -> None:
    """Replace the collection's corrector within the caller's transaction."""
    retire(connection, collection_id)
    row = {"report": report, "erasures": erasures, "newest_window": newest_window}
    statement = insert(table).values(collection_id=collection_id, created=time.time(), **row)
    key = connection.execute(statement.returning(table.c.id)).scalar_one()
    rows = [{"corrector_id": key, "name": name, "data": data} for name, data in contents.items()]
    connection.execute(insert(files_table), rows)
    collections.change(connection, collection_id, corrector_id=key)
