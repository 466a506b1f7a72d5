"""Queries on the secrets that senders prove themselves with. They serve either table."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, insert, select

from app.store import blocklist
from app.store.tables import blocked_ids, collections, nightscout_targets

SenderRow = Row[Any]


def add(connection: Connection, table: Table, collection_id: int, **columns: Any) -> SenderRow:
    row = {"id": secrets.token_hex(6), "collection_id": collection_id, "created": time.time()}
    return connection.execute(insert(table).values(row | columns).returning(table)).one()


def every(
    connection: Connection, table: Table, collection_id: int, **matching: Any
) -> Sequence[SenderRow]:
    query = select(table).filter_by(collection_id=collection_id, **matching)
    return connection.execute(query.order_by(table.c.created)).all()


def revoke(connection: Connection, table: Table, collection_id: int, **matching: Any) -> int:
    """Delete the rows that match, so that no restore brings them back, and count them."""
    statement = delete(table).filter_by(collection_id=collection_id, **matching)
    digests = connection.scalars(statement.returning(table.c.digest)).all()
    blocklist.add(connection, digests)
    return len(digests)


def nightscout_target(connection: Connection, digest: str) -> SenderRow | None:
    query = select(nightscout_targets, collections.c.name.label("collection")).join(collections)
    return connection.execute(query.where(nightscout_targets.c.digest == digest)).first()


def drop_blocked(connection: Connection, table: Table) -> None:
    connection.execute(delete(table).where(table.c.digest.in_(select(blocked_ids))))
