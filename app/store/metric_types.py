"""The types that remote write 1.0 has declared."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from app.store.database import chunked
from app.store.tables import metric_types as table

_NAMED = (table.c.collection_id == bindparam("collection")) & table.c.name.in_(
    bindparam("names", expanding=True)
)
_AMONG = select(table.c.name, table.c.counter).where(_NAMED)


def among(connection: Connection, collection_id: int, names: Sequence[str]) -> dict[str, bool]:
    """Whether each is a counter."""
    return {
        name: counter
        for part in chunked(names)
        for name, counter in connection.execute(
            _AMONG, {"collection": collection_id, "names": part}
        )
    }


def count(connection: Connection, collection_id: int) -> int:
    query = select(func.count()).where(table.c.collection_id == collection_id)
    return connection.execute(query).scalar_one()


def remove(connection: Connection, collection_id: int, names: Sequence[str]) -> None:
    for part in chunked(names):
        connection.execute(
            delete(table).where(_NAMED), {"collection": collection_id, "names": part}
        )


def add(connection: Connection, collection_id: int, counters: Mapping[str, bool]) -> None:
    if counters:
        rows = [
            {"collection_id": collection_id, "name": name, "counter": counter}
            for name, counter in counters.items()
        ]
        connection.execute(insert(table), rows)
