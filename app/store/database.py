"""Connections and transactions, on SQLite or PostgreSQL."""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
from alembic import command
from alembic.config import Config
from alembic.script.revision import ResolutionError
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Insert, Table, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import (
    ArgumentError,
    DBAPIError,
    InterfaceError,
    OperationalError,
    ProgrammingError,
)
from sqlalchemy.exc import TimeoutError as PoolTimeout

from app.errors import Conflict, InvalidInput, Unavailable

MIGRATION_LOCK, ERASURE_LOCK = 0x0AF7E7CA57, 0x0AF7E7CA58
READ_ONLY_STATE = "25006"
LOCK_WAIT_MS, SCRUB_WAIT_MS = 30_000, 250
SQLITE_PRAGMAS = (
    f"busy_timeout = {LOCK_WAIT_MS}",
    "journal_mode = WAL",
    "foreign_keys = ON",
    "secure_delete = ON",  # erased readings must not linger in free pages
    "journal_size_limit = 67108864",
)
POSTGRES_CONNECTION = {
    "connect_timeout": "5",
    "client_encoding": "utf8",  # or an SQL_ASCII database answers in bytes, and cannot be checked
    # A server that vanishes without closing its connections is given up in about half a minute.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# A replica that hangs in a transaction must not hold a collection's lock for ever.
POSTGRES_TIMEOUTS = text(
    f"SELECT set_config('lock_timeout', '{LOCK_WAIT_MS}', true),"
    " set_config('idle_in_transaction_session_timeout', '120s', true)"
)
# Writers that wait for a collection's lock each hold one of PostgreSQL's scarce connections.
POSTGRES_WRITERS = 12


class Database:
    def __init__(self, url: str) -> None:
        address = _parse(url)
        self.embedded = address.get_backend_name() == "sqlite"
        options: dict[str, Any]
        if self.embedded:
            _create_private(Path(address.database or ""))
            options = {"connect_args": {"isolation_level": None}}
        else:
            address = address.set(drivername="postgresql+psycopg")
            address = address.set(query={**POSTGRES_CONNECTION, **address.query})
            options = {"pool_pre_ping": True}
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
        self._writers = threading.Lock() if self.embedded else threading.Semaphore(POSTGRES_WRITERS)
        # A query to a hung server never returns, so health checks share one thread.
        self.prober = ThreadPoolExecutor(1)

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (DBAPIError, PoolTimeout, sqlite3.DatabaseError) as error:
            if not _is_outage(error):
                raise
            raise Unavailable(f"The database failed: {_first_line(error)}") from error

    @contextlib.contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """One transaction. One that is not `durable` survives a crash, but not a power cut.

        On PostgreSQL all are durable. Replicas outlive its crash, and would keep in their memories
        what it had lost, under versions that it then gives out again.
        """
        with self._writers, self.read() as connection, connection.begin():
            if self.embedded:
                driver: Any = connection.connection.driver_connection
                driver.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                driver.execute("BEGIN IMMEDIATE")
            else:
                connection.execute(POSTGRES_TIMEOUTS)
            yield connection

    def file_lock(self, purpose: str) -> FileLock:
        """A lock among the processes that share an embedded store. It ends with its holder."""
        return FileLock(f"{self.engine.url.database}-{purpose}.lock")

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
        # Of two that turn a new file to WAL at once, SQLite refuses one without waiting.
        alone = self.file_lock("start") if self.embedded else contextlib.nullcontext()
        with alone, self.write() as connection:
            if not self.embedded:
                _check_encoding(connection)
                connection.execute(text("SET LOCAL lock_timeout = 0"))
            take_turns(connection, MIGRATION_LOCK)
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                if not isinstance(error.__cause__, ResolutionError):
                    raise
                raise Conflict(
                    f"The store was written by a newer Aftercast (schema "
                    f"{error.__cause__.argument}). Upgrade, or move it away and restore a backup."
                ) from None
            except ProgrammingError as error:
                raise InvalidInput(
                    f"The tables could not be set up: {_first_line(error)}. "
                    "Give Aftercast a database of its own, owned by its role."
                ) from None

    def scrub(self) -> bool:
        """Empty SQLite's write-ahead log, which holds deleted rows. False if a reader kept it."""
        if not self.embedded:
            return True
        with self._writers, self.read() as connection:
            # Every writer waits meanwhile, so it gives up on a reader soon.
            connection.execute(text(f"PRAGMA busy_timeout = {SCRUB_WAIT_MS}"))
            try:
                return not connection.execute(text("PRAGMA wal_checkpoint(TRUNCATE)")).one()[0]
            finally:
                connection.execute(text(f"PRAGMA busy_timeout = {LOCK_WAIT_MS}"))

    def close(self) -> None:
        self.engine.dispose()


def take_turns(connection: Connection, lock: int) -> None:
    """Shut out other transactions that ask for this lock. SQLite has one writer in any case."""
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"SELECT pg_advisory_xact_lock({lock})"))


def _parse(url: str) -> URL:
    with contextlib.suppress(ArgumentError, ValueError):
        address = make_url(url)
        kind, has_file = address.get_backend_name(), address.database not in (None, "", ":memory:")
        if kind in ("postgresql", "postgres") or (kind == "sqlite" and has_file):
            return address
    # It is not repeated, since it may hold a password.
    raise InvalidInput(
        "AFTERCAST_DATABASE_URL must look like postgresql://user@host/name or sqlite:///path."
    )


def _create_private(path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise Unavailable(f"The database could not be created: {error}") from error


def _check_encoding(connection: Connection) -> None:
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise InvalidInput(
            f"The database's encoding is {encoding}, and series' ids need UTF8. "
            "Create it with ENCODING 'UTF8' TEMPLATE template0."
        )


def _first_line(error: Exception) -> str:
    return str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]


def _is_outage(error: Exception) -> bool:
    """Whether the database is at fault, and not the statement."""
    if not isinstance(error, DBAPIError):
        # SQLite reports a damaged file with the plain DatabaseError.
        return type(error) in (PoolTimeout, sqlite3.OperationalError, sqlite3.DatabaseError)
    return (
        isinstance(error, OperationalError | InterfaceError)
        or error.connection_invalidated
        # After a failover, the old primary answers as a standby.
        or getattr(error.orig, "sqlstate", None) == READ_ONLY_STATE
        or type(error.orig) is sqlite3.DatabaseError
    )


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
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)


def chunked[T](items: Sequence[T], size: int = 5000) -> Iterator[list[T]]:
    """Pieces that stay under the databases' limits on bound parameters."""
    remaining = iter(items)
    while piece := list(islice(remaining, size)):
        yield piece
