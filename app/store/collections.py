"""Queries on collections."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, select, update

from app.errors import NotFound
from app.store import blocks
from app.store.database import upsert
from app.store.tables import collections as table
from app.store.tables import series

CollectionRow = Row[Any]

_NAMED = table.c.name == bindparam("wanted")
_GET = select(table).where(_NAMED)
_LOCK = update(table).where(_NAMED).values(version=table.c.version + 1).returning(table)
_CHANGE = update(table).where(table.c.id == bindparam("wanted"))


def _found(row: CollectionRow | None, name: str) -> CollectionRow:
    if row is None:
        raise NotFound(
            f"There is no collection {name!r}. Create it with PUT /v1/collections/{name}."
        )
    return row


def get(connection: Connection, name: str) -> CollectionRow:
    return _found(connection.execute(_GET, {"wanted": name}).first(), name)


def lock(connection: Connection, name: str) -> CollectionRow:
    """Shut out the collection's other writers until commit, and take its next version."""
    return _found(connection.execute(_LOCK, {"wanted": name}).first(), name)


def hold(connection: Connection, collection_id: int) -> None:
    """Shut out the collection's writers until commit, without counting as a change."""
    connection.execute(select(table.c.id).where(table.c.id == collection_id).with_for_update())


def create_if_absent(
    connection: Connection, name: str, *, spec: dict[str, Any], serving: dict[str, Any]
) -> None:
    row = {"name": name, "spec": spec, "serving": serving, "created": time.time()}
    connection.execute(upsert(connection.dialect.name, table), row)


def change(connection: Connection, collection_id: int, **columns: Any) -> None:
    connection.execute(_CHANGE, {"wanted": collection_id, **columns})


def every(connection: Connection) -> Sequence[CollectionRow]:
    return connection.execute(select(table).order_by(table.c.name)).all()


def erase(connection: Connection, collection_id: int) -> None:
    members = select(series.c.id).where(series.c.collection_id == collection_id)
    blocks.erase(connection, connection.scalars(members).all())
    connection.execute(delete(table).where(table.c.id == collection_id))
