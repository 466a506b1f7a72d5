"""Queries on API keys. Only a key's digest is kept."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, update

from app.store.database import upsert
from app.store.tables import api_keys as table

KeyRow = Row[Any]


def add(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(upsert(connection.dialect.name, table), rows)


def every(connection: Connection) -> Sequence[KeyRow]:
    """Revoked ones included."""
    return connection.execute(select(table).order_by(table.c.created)).all()


def is_valid(connection: Connection, digest: str) -> bool:
    query = select(table.c.id).filter_by(digest=digest, revoked=None)
    return connection.scalar(query) is not None


def revoke(connection: Connection, key_id: str) -> str | None:
    """The digest of the key, if it was valid."""
    statement = update(table).filter_by(id=key_id, revoked=None).values(revoked=time.time())
    return connection.scalar(statement.returning(table.c.digest))
