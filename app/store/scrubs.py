"""Erased rows stay in SQLite's write-ahead log until it is emptied, which a reader can prevent.

The need is recorded with the erasure, so that it outlives a failed attempt and a crash.
"""

from sqlalchemy import Connection, delete, func, insert, select

from app.store.database import Database
from app.store.tables import scrubs as table


def request(connection: Connection) -> None:
    connection.execute(insert(table))


def attempt(database: Database) -> None:
    with database.read() as connection:
        newest = connection.scalar(select(func.max(table.c.id)))
    if newest is not None and database.scrub():
        with database.write(durable=False) as connection:
            connection.execute(delete(table).where(table.c.id <= newest))
