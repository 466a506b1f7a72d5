"""Queries on API keys. Only a key's digest is kept."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, update

from app.store.database import upsert
from app.store.tables import api_keys as table
from app.store.tables import blocked_ids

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


def revoke_blocked(connection: Connection) -> None:
    is_blocked = table.c.digest.in_(select(blocked_ids))
    connection.execute(
        update(table).where(is_blocked).filter_by(revoked=None).values(revoked=time.time())
    )
