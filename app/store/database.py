"""Connections and transactions, on SQLite or PostgreSQL."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import orjson
from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, Insert, Table, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.errors import Unavailable

T = TypeVar("T")

MIGRATION_LOCK = 0x0AF7E7CA57
SQLITE_PRAGMAS = (
    "busy_timeout = 30000",
    "journal_mode = WAL",
    "foreign_keys = ON",
    "secure_delete = ON",  # erased readings must not linger in free pages
    "journal_size_limit = 67108864",
)


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self.embedded = address.get_backend_name() == "sqlite"
        options: dict[str, Any]
        if self.embedded:
            path = Path(address.database or "")
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            options = {"connect_args": {"isolation_level": None}}
        else:
            address = address.set(drivername="postgresql+psycopg")
            options = {"pool_pre_ping": True, "connect_args": {"connect_timeout": 5}}
        self.engine = create_engine(
            address,
            pool_size=8,
            max_overflow=40,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
            **options,
        )
        if self.embedded:
            event.listen(self.engine, "connect", _configure_sqlite)
        # SQLite makes a second writer poll, so this process's writers queue here instead.
        self._one_writer = threading.Lock() if self.embedded else contextlib.nullcontext()

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (OperationalError, InterfaceError, PoolTimeout, sqlite3.OperationalError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise Unavailable(f"The database failed: {str(cause).splitlines()[0]}") from error

    @contextlib.contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """One transaction. One that is not `durable` survives a crash, but not a power cut."""
        with self._one_writer, self.read() as connection, connection.begin():
            if self.embedded:
                driver: Any = connection.connection.driver_connection
                driver.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                driver.execute("BEGIN IMMEDIATE")
            elif not durable:
                connection.execute(text("SET LOCAL synchronous_commit = off"))
            yield connection

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
        with self.write() as connection:
            if not self.embedded:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def scrub(self) -> bool:
        """Empty SQLite's write-ahead log, which holds deleted rows. False if a reader kept it."""
        if not self.embedded:
            return True
        with self._one_writer, self.read() as connection:
            return not connection.execute(text("PRAGMA wal_checkpoint(TRUNCATE)")).one()[0]

    def close(self) -> None:
        self.engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


@cache
def upsert(dialect: str, table: Table, *, replace: tuple[str, ...] = ()) -> Insert:
    """An insert that, where the row exists, sets the columns in `replace` or does nothing."""
    statement = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    if not replace:
        return statement.on_conflict_do_nothing()
    changes = {name: statement.excluded[name] for name in replace}
    return statement.on_conflict_do_update(list(table.primary_key), set_=changes)


def chunked(items: Sequence[T], size: int = 5000) -> Iterator[list[T]]:
    """Pieces that stay under the databases' limits on bound parameters."""
    remaining = iter(items)
    while piece := list(islice(remaining, size)):
        yield piece
