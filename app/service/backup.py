"""Copy the embedded store, and put a copy back without what has since been blocked or revoked."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import inspect, make_url

from app.errors import Conflict, InvalidInput, NotFound
from app.service import erasure
from app.service.core import Service
from app.settings import Settings, sqlite_url
from app.store import blocklist, collections, keys, scrubs, senders, tables
from app.store import series as series_store
from app.store.database import Database

USE_PG_DUMP = "Use pg_dump: see docs/security.md."
NO_RESTORE = (
    "An SQLite backup cannot be restored there: send its readings again, as docs/operations.md "
    "says. For a file from pg_dump, use pg_restore."
)


class Holdings(NamedTuple):
    store: Path
    collections: int
    series: int
    keys: int  # those that are valid


class Removed(NamedTuple):
    """What a blocklist took out."""

    collections: int
    series: int


def require_store(settings: Settings) -> None:
    """Opening a store that is not there would make an empty one, which then passes for it."""
    if settings.sql_url.startswith("sqlite"):
        place = _embedded_store(settings, instead=USE_PG_DUMP)
        where, exists = str(place), place.exists()
    else:
        with contextlib.closing(Database(settings.sql_url)) as database, database.read() as opened:
            where = f"the database {database.engine.url.database}"
            exists = inspect(opened).has_table(tables.collections.name)
    if not exists:
        setting = "AFTERCAST_DATABASE_URL" if settings.database_url else "AFTERCAST_DATA_DIR"
        raise NotFound(f"There is no store at {where}. Is {setting} right?")


def back_up(settings: Settings, destination: Path) -> Holdings:
    """A consistent copy, made while the service runs. It holds no deleted row."""
    store = _embedded_store(settings, instead=USE_PG_DUMP)
    require_store(settings)
    if destination.exists():
        raise Conflict(f"{destination} exists. A backup never overwrites a file.")
    with (
        _replacing(destination) as draft,
        contextlib.closing(sqlite3.connect(store, timeout=30)) as source,
    ):
        source.execute("VACUUM INTO ?", [str(draft)])
        return _holdings(store, draft)


def restore(
    settings: Settings, backup: Path, *, replace: bool = False, blocked: Iterable[str] = ()
) -> tuple[Holdings, Removed]:
    """The store is untouched unless all went well."""
    store = _embedded_store(settings, instead=NO_RESTORE)
    store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _replacing(store) as draft:
        shutil.copyfile(backup, draft)
        _check_is_backup(draft, backup)
        digests, known_keys = _carried_over(settings, store, replace)
        drafted = settings.model_copy(update={"database_url": sqlite_url(draft)})
        with contextlib.closing(Service(drafted)) as service:
            try:
                service.database.migrate()
            except Conflict:
                raise InvalidInput(f"{backup} was made by a newer Aftercast.") from None
            with service.database.write() as connection:
                keys.add(connection, known_keys)
            removed = apply_blocklist(service, [*digests, *blocked])
        holdings = _holdings(store, draft)
        _check_unused(store)
        # SQLite would replay a log that is left from another database into this one.
        for ending in ("-wal", "-shm"):
            Path(f"{store}{ending}").unlink(missing_ok=True)
    return holdings, removed


def apply_blocklist(service: Service, digests: Iterable[str]) -> Removed:
    """Add to the blocklist, and remove all that it names."""
    erased, doomed = [], []
    with service.database.write() as connection:
        blocklist.add(connection, digests)
        keys.revoke_blocked(connection)
        for table in (tables.webhook_secrets, tables.nightscout_targets):
            senders.drop_blocked(connection, table)
        listed = set(blocklist.every(connection))
        for row in collections.every(connection):
            if blocklist.digest_of_collection(row) in listed:
                erased.append(row.name)
                continue
            targets = senders.every(connection, tables.nightscout_targets, row.id)
            names = {series.name for series in series_store.every(connection, row.id)}
            names |= {target.series for target in targets}
            doomed += [(row.name, name) for name in blocklist.among(connection, row.name, names)]
    for collection in erased:
        erasure.erase_collection(service, collection)
    for collection, name in doomed:
        erasure.erase_series(service, collection, name, block=True)
    scrubs.attempt(service.database, patient=False)
    return Removed(len(erased), len(doomed))


def _holdings(store: Path, copy: Path) -> Holdings:
    counted = ("collections", "series", "api_keys WHERE revoked IS NULL")
    query = "SELECT " + ", ".join(f"(SELECT count(*) FROM {rows})" for rows in counted)
    with contextlib.closing(sqlite3.connect(copy)) as connection:
        return Holdings(store.absolute(), *connection.execute(query).fetchone())


def _embedded_store(settings: Settings, *, instead: str) -> Path:
    if not settings.sql_url.startswith("sqlite"):
        raise InvalidInput(f"The store is in PostgreSQL. {instead}")
    return Path(make_url(settings.sql_url).database or "")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A private file that takes the path's place once it is whole and on the disk."""
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
            draft = Path(folder, "store.db")
            draft.touch(mode=0o600)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file)
            draft.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise InvalidInput(f"{path} was not written: {error}") from None


def _check_is_backup(draft: Path, backup: Path) -> None:
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(draft)) as copy:
        copy.execute("SELECT 1 FROM alembic_version, reading_blocks LIMIT 1")
        if copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]:
            return
    raise InvalidInput(f"{backup} is not an Aftercast backup, or is damaged.")


def _check_unused(store: Path) -> None:
    if not store.exists():
        return
    with contextlib.closing(sqlite3.connect(store, timeout=0)) as connection:
        try:
            # In WAL mode, any other open connection prevents this lock.
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        except sqlite3.OperationalError:
            raise Conflict("The store is in use. Stop the service, then restore.") from None
        except sqlite3.DatabaseError:
            raise Conflict(
                f"{store} is damaged, so its blocklist cannot be kept. Move it away, and "
                "restore with --blocklist if you have exported one."
            ) from None


def _carried_over(
    settings: Settings, store: Path, replace: bool
) -> tuple[list[str], list[dict[str, object]]]:
    """The blocklist and the keys. Without its keys, a service behind a proxy could be open."""
    if not store.exists():
        return [], []
    _check_unused(store)
    with contextlib.closing(Database(settings.sql_url)) as database:
        database.migrate()
        with database.read() as connection:
            if collections.every(connection) and not replace:
                raise Conflict("The store holds collections. Pass --replace to lose them.")
            return [*blocklist.every(connection)], [row._asdict() for row in keys.every(connection)]
