"""Queries on stored forecasts and their scores."""

import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Row,
    bindparam,
    delete,
    desc,
    false,
    func,
    select,
    true,
    update,
)

from app.store.database import upsert
from app.store.pending import is_waiting
from app.store.tables import forecasts as table
from app.store.tables import series

ForecastRow = Row[*tuple[Any, ...]]
Condition = ColumnElement[bool]

WAITING_ROOM = 5  # times the cap


def add(connection: Connection, rows: list[dict[str, Any]]) -> None:
    """Store forecasts. One that repeats an earlier answer exactly is stored, and scored, once."""
    if rows:
        connection.execute(upsert(connection.dialect.name, table), rows)


def get(connection: Connection, series_id: int, origin: int, digest: int) -> ForecastRow | None:
    query = select(table).filter_by(series_id=series_id, origin=origin, digest=digest)
    return connection.execute(query).first()


def between(
    connection: Connection, series_id: int, *, first: int, last: int, limit: int
) -> Sequence[ForecastRow]:
    """A series' forecasts with origins in a range, newest first."""
    query = select(table).where(table.c.series_id == series_id, table.c.origin.between(first, last))
    return connection.execute(
        query.order_by(table.c.origin.desc(), table.c.id.desc()).limit(limit)
    ).all()


def starting_within(start: float | None, end: float | None, step: int) -> list[Condition]:
    """Forecasts whose first slot begins from `start` on and before `end`."""
    steps = table.c.last_slot - table.c.origin + 1
    starts = table.c.ends - steps * step
    return [
        *([] if start is None else [starts >= math.ceil(start)]),
        *([] if end is None else [starts < math.ceil(end)]),
    ]


def cards(
    connection: Connection,
    collection_id: int,
    *,
    limit: int,
    series_id: int | None = None,
    corrector_id: int | None = None,
    among: Sequence[Condition] = (),
) -> Sequence[ForecastRow]:
    """The newest scorecards."""
    columns = table.c["id", "series_id", "origin", "last_slot", "ends", "method", "card"]
    query = select(*columns).where(table.c.settled, table.c.card.is_not(None), *among)
    if series_id is None:
        query = query.filter_by(collection_id=collection_id, tracked=True).order_by(
            table.c.id.desc()
        )
    else:
        query = query.filter_by(series_id=series_id).order_by(table.c.origin.desc())
    if corrector_id is not None:
        query = query.filter_by(corrector_id=corrector_id)
    return connection.execute(query.limit(limit)).all()


def partly_observed(
    connection: Connection,
    collection_id: int,
    *,
    limit: int,
    series_id: int | None = None,
    corrector_id: int | None = None,
    among: Sequence[Condition] = (),
) -> Sequence[ForecastRow]:
    """Those of series that have stalled come last."""
    query = select(table).join(series).where(is_waiting(table, collection_id))
    query = query.where(table.c.origin <= series.c.last_slot, *among)
    if series_id is not None:
        query = query.where(table.c.series_id == series_id)
    if corrector_id is not None:
        query = query.where(table.c.corrector_id == corrector_id)
    query = query.order_by(series.c.last_slot.desc(), table.c.id)
    return connection.execute(query.limit(limit)).all()


def recent_losses(
    connection: Connection, series_id: int, *, span: int, spans: int
) -> Sequence[ForecastRow]:
    """Mean frozen and candidate loss, and latest end, of each `span` slots. Newest first."""
    return connection.execute(
        _RECENT_LOSSES, {"member": series_id, "span": span, "spans": spans}
    ).all()


_NEWEST_SCORED = (
    select(table.c.origin, table.c.ends, table.c.frozen_loss, table.c.candidate_loss)
    .where(table.c.series_id == bindparam("member"), table.c.candidate_loss.is_not(None))
    .order_by(table.c.origin.desc())
    .limit(2048)
    .subquery()
)
_RECENT_LOSSES = (
    select(
        func.avg(_NEWEST_SCORED.c.frozen_loss),
        func.avg(_NEWEST_SCORED.c.candidate_loss),
        func.max(_NEWEST_SCORED.c.ends),
        (_NEWEST_SCORED.c.origin // bindparam("span", type_=Integer)).label("stretch"),
    )
    .group_by("stretch")
    .order_by(desc("stretch"))
    .limit(bindparam("spans", type_=Integer))
)


def disown(connection: Connection, collection_id: int) -> None:
    """Keep the forecasts and their scores, but let no guard learn from them."""
    owned = update(table).filter_by(collection_id=collection_id)
    connection.execute(owned.values(corrector_id=None, frozen_loss=None, candidate_loss=None))


def expire(connection: Connection, collection_id: int, *, keep: int) -> None:
    """Delete all but the newest of those that are scored, and of those that never will be.

    Those that wait for their outcome get more room, or frequent callers' would never be scored.
    """
    owned = table.c.collection_id == collection_id
    _keep_newest(connection, owned & (table.c.tracked == true()) & table.c.settled, keep)
    _keep_newest(connection, owned & (table.c.tracked == false()), keep)
    _keep_newest(connection, is_waiting(table, collection_id), WAITING_ROOM * keep)


def _keep_newest(connection: Connection, pool: Condition, keep: int) -> None:
    newest_expired = (
        select(table.c.id).where(pool).order_by(table.c.id.desc()).offset(keep).limit(1)
    )
    if (last := connection.scalar(newest_expired)) is not None:
        connection.execute(delete(table).where(pool, table.c.id <= last))
