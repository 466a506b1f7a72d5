"""Ask for jobs, and follow them. A job is a row; workers find it there."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from app.errors import Conflict, InvalidInput, NotFound, Unavailable
from app.service.core import Service
from app.store import jobs
from app.timeline import rfc3339

MAX_QUEUED = 200


def request(connection: Connection, collection_id: int, kind: str) -> str:
    """Queue a collection's job, unless one of its kind is still waiting to start."""
    for job in jobs.queued(connection, collection_id):
        if job.kind == kind:
            return job.id
    return jobs.add(connection, kind, collection_id=collection_id, options={})


def request_fit(service: Service, name: str) -> dict[str, Any]:
    with service.writing(name) as (connection, collection):
        return _describe(_find(connection, request(connection, collection.id, "fit")))


def request_evaluation(service: Service, kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Queue a backtest or a study on a data set that the operator has named."""
    named = service.settings.datasets
    if options["dataset"] not in named:
        known = ", ".join(named) or "none; see AFTERCAST_DATASETS"
        raise InvalidInput(f"dataset {options['dataset']!r} is not one of those named: {known}.")
    if backbone := options.get("backbone"):
        service.settings.check_backbone(backbone)
    with service.database.write() as connection:
        if len(jobs.queued(connection)) >= MAX_QUEUED:
            raise Unavailable(f"The job queue is at its limit of {MAX_QUEUED} jobs.")
        job_id = jobs.add(connection, kind, collection_id=None, options=options)
        return _describe(_find(connection, job_id))


def get(service: Service, job_id: str) -> dict[str, Any]:
    with service.database.read() as connection:
        return _describe(_find(connection, job_id))


def newest(
    service: Service, *, limit: int, collection_names: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    with service.database.read() as connection:
        rows = jobs.newest(connection, limit=limit, collection_names=collection_names)
    return [_describe(row) for row in rows]


def cancel(service: Service, job_id: str) -> dict[str, Any]:
    with service.database.write() as connection:
        jobs.change(
            connection, job_id, status_in=jobs.ACTIVE, status="cancelled", finished=time.time()
        )
        job = _find(connection, job_id)
    if job.status != "cancelled":
        raise Conflict(f"The job has already {job.status}.")
    return _describe(job)


def _find(connection: Connection, job_id: str) -> jobs.JobRow:
    job = jobs.get(connection, job_id)
    if job is None:
        raise NotFound(f"There is no job {job_id!r}.")
    return job


def _describe(job: jobs.JobRow) -> dict[str, Any]:
    plain = ("id", "kind", "collection", "status", "progress", "options", "error", "result")
    times = {name: getattr(job, name) for name in ("created", "started", "finished")}
    return {name: getattr(job, name) for name in plain} | {
        name: moment and rfc3339(int(moment)) for name, moment in times.items()
    }
