"""The webhook deliveries that have been applied."""

import hashlib
import time

from sqlalchemy import Connection, delete

from app.store.database import upsert
from app.store.tables import deliveries as table

# Senders retry for days.
KEPT_SECONDS = 30 * 86_400


def is_first(connection: Connection, collection_id: int, delivery: str) -> bool:
    """Record a delivery within the caller's transaction. False if it was recorded before."""
    digest = hashlib.sha256(delivery.encode()).hexdigest()[:32]
    row = {"collection_id": collection_id, "digest": digest, "received": time.time()}
    statement = upsert(connection.dialect.name, table).returning(table.c.digest)
    return connection.execute(statement, row).first() is not None


def expire(connection: Connection) -> None:
    connection.execute(delete(table).where(table.c.received < time.time() - KEPT_SECONDS))
