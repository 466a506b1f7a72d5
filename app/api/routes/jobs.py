from typing import Annotated

from fastapi import APIRouter, Body, Path, Query, Response

from app.api import schemas
from app.api.bodies import BacktestBody, FitBody, StudyBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.service import jobs

router = APIRouter(prefix="/v1", tags=["Jobs"])

JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]


def _accepted(job: dict[str, object]) -> Response:
    return Json(job, 202, {"Location": f"/v1/jobs/{job['id']}"})


@router.post("/collections/{collection}/fit", status_code=202, response_model=schemas.Job)
def post_fit(
    service: TheService, collection: CollectionName, body: FitBody | None = None
) -> Response:
    """Backfill every reading so far, then fit. This also happens by itself as evidence grows."""
    return _accepted(jobs.request_fit(service, collection))


@router.post("/jobs", status_code=202, response_model=schemas.Job)
def post_job(
    service: TheService, body: Annotated[BacktestBody | StudyBody, Body(discriminator="kind")]
) -> Response:
    """Start a backtest or a study on a data set that the operator has named."""
    return _accepted(jobs.request_evaluation(service, body.kind, body.model_dump(exclude={"kind"})))


@router.get("/jobs", response_model=schemas.Jobs)
def list_jobs(service: TheService, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
    """Newest first, background ones included."""
    return Json({"jobs": jobs.newest(service, limit=limit)})


@router.get("/jobs/{job_id}", response_model=schemas.Job)
def get_job(service: TheService, job_id: JobId) -> Response:
    return Json(jobs.get(service, job_id))


@router.post("/jobs/{job_id}/cancel", response_model=schemas.Job)
def cancel_job(service: TheService, job_id: JobId) -> Response:
    return Json(jobs.cancel(service, job_id))
