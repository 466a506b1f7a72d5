"""Get erased rows out of SQLite's files.

They stay in the write-ahead log until it is emptied, which a reader can prevent. Also, SQLite
zeroes a row where it is deleted, but not in a page that the row had been moved out of. Only
rewriting the file removes those copies. Each need is recorded with its erasure, so that it
outlives a failed attempt and a crash.
"""

import math
import time

from sqlalchemy import Connection, delete, func, insert, select, text, update

from app.store.database import Database
from app.store.tables import scrubs as table

# A rewrite holds up writers. A larger file waits, so that one rewrite serves many erasures.
QUICK_REWRITE_BYTES = 32 * 2**20
RETRY_SECONDS = 600

_FILE_BYTES = text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


def request(connection: Connection, *, rewrite_within: float | None = None) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(insert(table), {"rewrite_at": None})
        if rewrite_within is not None:
            connection.execute(insert(table), {"rewrite_at": _due_at(connection, rewrite_within)})


def attempt(database: Database, *, patient: bool = True) -> None:
    _rewrite_if_due(database, time.time() if patient else math.inf)
    in_log = table.c.rewrite_at.is_(None)
    with database.read() as connection:
        newest = connection.scalar(select(func.max(table.c.id)).where(in_log))
    if newest is not None and database.scrub():
        with database.write(durable=False) as connection:
            connection.execute(delete(table).where(in_log, table.c.id <= newest))


def _due_at(connection: Connection, wait: float) -> float:
    is_quick = connection.execute(_FILE_BYTES).scalar_one() <= QUICK_REWRITE_BYTES
    return time.time() + (0 if is_quick else wait)


def _rewrite_if_due(database: Database, now: float) -> None:
    query = select(func.min(table.c.rewrite_at), func.max(table.c.id))
    with database.read() as connection:
        due_at, newest = connection.execute(query).one()
    if due_at is None or due_at > now:
        return
    served = (table.c.id <= newest) & table.c.rewrite_at.is_not(None)
    # Put off first: a rewrite that fails, as on a full disk, must not be tried without a pause.
    with database.write(durable=False) as connection:
        later = _due_at(connection, RETRY_SECONDS)
        connection.execute(update(table).where(served).values(rewrite_at=later))
    with database.read() as connection:
        connection.execute(text("VACUUM"))
    with database.write() as connection:
        connection.execute(delete(table).where(served))
        request(connection)
