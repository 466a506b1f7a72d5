"""The store, for commands that work on it directly."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.store.database import Database


@contextlib.contextmanager
def open_store() -> Iterator[Database]:
    from app.settings import load_settings
    from app.store.database import Database

    with contextlib.closing(Database(load_settings().sql_url)) as database:
        database.migrate()
        yield database
