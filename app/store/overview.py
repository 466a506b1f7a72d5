"""Narrow queries for views of a whole collection or series."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from app.store.tables import forecasts, series


def screens(connection: Connection, collection_id: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """Each screened series' name and screen, oldest series first."""
    query = select(series.c.name, series.c.screen).filter_by(collection_id=collection_id)
    return connection.execute(query.where(series.c.screen.is_not(None)).order_by(series.c.id)).all()


def is_filling(connection: Connection, collection_id: int) -> bool:
    """Whether a backfill has begun and not ended."""
    query = select(series.c.id).filter_by(collection_id=collection_id)
    return connection.scalar(query.where(series.c.filling_slot.is_not(None)).limit(1)) is not None


def newest_forecasts(
    connection: Connection, series_id: int, *, limit: int
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Without their curves."""
    query = select(*forecasts.c["origin", "digest", "method"]).filter_by(series_id=series_id)
    newest_first = query.order_by(forecasts.c.origin.desc(), forecasts.c.id.desc())
    return connection.execute(newest_first.limit(limit)).all()
