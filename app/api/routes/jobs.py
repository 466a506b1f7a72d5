from typing import Annotated, Any

from fastapi import Body, Path, Query, Response

from app.api import schemas
from app.api.access import TheGrant, guarded_router, needs
from app.api.bodies import BacktestBody, FitBody, StudyBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.errors import NotFound
from app.service import jobs
from app.service.core import Service
from app.service.keys import Grant

router = guarded_router(prefix="/v1", tag="Jobs")

JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]


def _accepted(job: dict[str, object]) -> Response:
    return Json(job, 202, {"Location": f"/v1/jobs/{job['id']}"})


def _reachable(service: Service, grant: Grant, job_id: str) -> dict[str, Any]:
    job = jobs.get(service, job_id)
    if not grant.reaches(job["collection"]):
        raise NotFound(f"There is no job {job_id!r}.")
    return job


@router.post("/collections/{collection}/fit", status_code=202, response_model=schemas.Job)
@needs("admin")
def post_fit(
    service: TheService, collection: CollectionName, body: FitBody | None = None
) -> Response:
    """Backfill every reading so far, then fit. This also happens by itself as evidence grows."""
    return _accepted(jobs.request_fit(service, collection))


@router.post("/jobs", status_code=202, response_model=schemas.Job)
@needs("admin")
def post_job(
    service: TheService, body: Annotated[BacktestBody | StudyBody, Body(discriminator="kind")]
) -> Response:
    """Start a backtest or a study on a data set that the operator has named."""
    return _accepted(jobs.request_evaluation(service, body.kind, body.model_dump(exclude={"kind"})))


@router.get("/jobs", response_model=schemas.Jobs)
@needs("forecast", narrows=True)
def list_jobs(
    service: TheService, grant: TheGrant, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> Response:
    """Newest first, background ones included."""
    return Json({"jobs": jobs.newest(service, limit=limit, collection_names=grant.collections)})


@router.get("/jobs/{job_id}", response_model=schemas.Job)
@needs("forecast", narrows=True)
def get_job(service: TheService, grant: TheGrant, job_id: JobId) -> Response:
    return Json(_reachable(service, grant, job_id))


@router.post("/jobs/{job_id}/cancel", response_model=schemas.Job)
@needs("admin", narrows=True)
def cancel_job(service: TheService, grant: TheGrant, job_id: JobId) -> Response:
    _reachable(service, grant, job_id)
    return Json(jobs.cancel(service, job_id))
