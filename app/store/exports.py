"""Stored forecasts in the order of an export."""

from collections.abc import Sequence

from sqlalchemy import Connection, select, tuple_

from app.store.forecasts import ForecastRow
from app.store.tables import forecasts as table

_KEY = (table.c.series_id, table.c.origin, table.c.digest)


def page(
    connection: Connection, series_ids: Sequence[int], *, after: ForecastRow | None, limit: int
) -> Sequence[ForecastRow]:
    """By series and origin, which is the table's unique index, so no page needs a sort."""
    query = select(table).where(table.c.series_id.in_(series_ids))
    if after:
        query = query.where(tuple_(*_KEY) > (after.series_id, after.origin, after.digest))
    return connection.execute(query.order_by(*_KEY).limit(limit)).all()
