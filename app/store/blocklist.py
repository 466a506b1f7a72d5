"""What must never come back, even by a restore: digests of what was erased or revoked."""

import hashlib
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from app.store.collections import CollectionRow
from app.store.database import chunked, upsert
from app.store.tables import blocked_ids as table


def digest_of(*parts: str) -> str:
    """Of a collection's and a series' name, or of a secret, which is too random to be guessed."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def digest_of_collection(row: CollectionRow) -> str:
    """Of this very collection: one that is made anew under its name has another."""
    return digest_of(row.name, str(row.id), f"{row.created:.3f}")


def add(connection: Connection, digests: Iterable[str]) -> None:
    if rows := [{"digest": digest} for digest in digests]:
        connection.execute(upsert(connection.dialect.name, table), rows)


def every(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(table).order_by(table.c.digest)).all()


def among(connection: Connection, collection_name: str, series_names: Iterable[str]) -> set[str]:
    names = {digest_of(collection_name, name): name for name in series_names}
    return {
        names[digest]
        for part in chunked(list(names))
        for digest in connection.scalars(select(table).where(table.c.digest.in_(part)))
    }
