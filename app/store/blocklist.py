"""Ids of series that were erased for good. Only their digests are kept."""

import hashlib
from collections.abc import Iterable

from sqlalchemy import Connection, select

from app.store.database import chunked, upsert
from app.store.tables import blocked_ids as table


def digest_of(collection_name: str, series_name: str) -> str:
    return hashlib.sha256(f"{collection_name}\0{series_name}".encode()).hexdigest()


def add(connection: Connection, collection_name: str, series_name: str) -> None:
    row = {"digest": digest_of(collection_name, series_name)}
    connection.execute(upsert(connection.dialect.name, table), row)


def among(connection: Connection, collection_name: str, series_names: Iterable[str]) -> set[str]:
    names = {digest_of(collection_name, name): name for name in series_names}
    return {
        names[digest]
        for part in chunked(list(names))
        for digest in connection.scalars(select(table).where(table.c.digest.in_(part)))
    }
