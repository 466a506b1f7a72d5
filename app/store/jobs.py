"""Queries on jobs. These rows are the queue: whatever wakes a worker, it claims its job here."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, insert, select, update

from app.store.collections import hold
from app.store.tables import collections
from app.store.tables import jobs as table

JobRow = Row[Any]

STATUSES = ("queued", "running", "succeeded", "failed", "cancelled")
ACTIVE = STATUSES[:2]
MAX_ATTEMPTS = 5
KEPT = 1000
DIED = "Its worker died, perhaps for lack of memory."

_ALL = select(table, collections.c.name.label("collection")).outerjoin(collections)
_ACTIVE = _ALL.where(table.c.status.in_(ACTIVE)).order_by(table.c.created)


def add(
    connection: Connection, kind: str, *, collection_id: int | None, options: dict[str, Any]
) -> str:
    row = {"id": uuid.uuid4().hex, "kind": kind, "status": "queued", "created": time.time()}
    connection.execute(insert(table).values(collection_id=collection_id, options=options, **row))
    return str(row["id"])


def get(connection: Connection, job_id: str) -> JobRow | None:
    return connection.execute(_ALL.where(table.c.id == job_id)).first()


def newest(
    connection: Connection, *, limit: int, collection_names: Sequence[str] | None = None
) -> Sequence[JobRow]:
    query = _ALL.order_by(table.c.created.desc()).limit(limit)
    if collection_names is not None:
        query = query.where(collections.c.name.in_(collection_names))
    return connection.execute(query).all()


def queued(connection: Connection, collection_id: int | None = None) -> Sequence[JobRow]:
    query = _ALL.where(table.c.status == "queued").order_by(table.c.created)
    if collection_id is not None:
        query = query.where(table.c.collection_id == collection_id)
    return connection.execute(query).all()


def active(connection: Connection) -> Sequence[JobRow]:
    return connection.execute(_ACTIVE).all()


def startable(active_jobs: Sequence[JobRow]) -> list[JobRow]:
    """The queued ones, oldest first, but one for each collection and none for a busy one.

    A study or a backtest that has been interrupted comes last, so that it can give way.
    """
    taken = {job.collection_id for job in active_jobs if job.status == "running"}
    ready = []
    for job in sorted(active_jobs, key=lambda job: bool(job.started and not job.collection_id)):
        if job.status == "queued" and (job.collection_id is None or job.collection_id not in taken):
            ready.append(job)
            taken.add(job.collection_id)
    return ready


def counts(connection: Connection) -> dict[str, int]:
    rows = connection.execute(select(table.c.status, func.count()).group_by(table.c.status))
    return dict.fromkeys(STATUSES, 0) | {row[0]: row[1] for row in rows}


def change(
    connection: Connection, job_id: str, *, status_in: Sequence[str], **columns: Any
) -> bool:
    statement = update(table).where(table.c.id == job_id, table.c.status.in_(status_in))
    return connection.execute(statement.values(columns)).rowcount == 1


def claim(connection: Connection, job_id: str) -> JobRow | None:
    """Start a queued job, unless its collection has one running."""
    job = get(connection, job_id)
    if job is None:
        return None
    if job.collection_id is not None:
        hold(connection, job.collection_id)
        busy = exists().where(
            table.c.collection_id == job.collection_id, table.c.status == "running"
        )
        if connection.scalar(select(busy)):
            return None
    now, attempts = time.time(), table.c.attempts + 1
    start = {"status": "running", "started": now, "heartbeat": now, "attempts": attempts}
    claimed = change(connection, job_id, status_in=["queued"], **start)
    return get(connection, job_id) if claimed else None


def report(connection: Connection, job: JobRow, **columns: Any) -> bool:
    """Update a claimed job. False if it has been cancelled, or given to another worker."""
    mine = update(table).filter_by(id=job.id, status="running", attempts=job.attempts)
    return connection.execute(mine.values(heartbeat=time.time(), **columns)).rowcount == 1


def failed(error: str) -> dict[str, Any]:
    return {"status": "failed", "error": error, "finished": time.time()}


def retried(job: JobRow, error: str) -> dict[str, Any]:
    """The columns that queue a job again, or fail it if that was its last attempt."""
    if job.attempts < MAX_ATTEMPTS:
        return {"status": "queued"}
    return failed(f"It was tried {MAX_ATTEMPTS} times. {error}")


def handed_back(job: JobRow) -> dict[str, Any]:
    """The columns that queue a job again, when its worker was stopped on purpose."""
    return {"status": "queued", "attempts": job.attempts - 1}


def rescue(connection: Connection, job: JobRow) -> None:
    """Retry a running job whose worker has died, unless it has reported since it was read."""
    silent = update(table).filter_by(id=job.id, status="running", heartbeat=job.heartbeat)
    connection.execute(silent.values(retried(job, DIED)))


def expire(connection: Connection) -> None:
    old = select(table.c.id).order_by(table.c.created.desc()).offset(KEPT)
    connection.execute(delete(table).where(table.c.id.in_(old), table.c.status.not_in(ACTIVE)))
