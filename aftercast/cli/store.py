"""The store, for commands that work on it directly."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.store.database import Database


@contextlib.contextmanager
def open_store(*, create: bool = False) -> Iterator[Database]:
    from app.service.backup import require_store
    from app.settings import load_settings
    from app.store.database import Database

    settings = load_settings()
    if not create:
        require_store(settings)
    with contextlib.closing(Database(settings.sql_url)) as database:
        database.migrate()
        yield database
