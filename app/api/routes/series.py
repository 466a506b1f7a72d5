from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel

from app import limits
from app.api import schemas
from app.api.access import guarded_router, needs
from app.api.parameters import CollectionName, SeriesName, TheService, TimeInQuery
from app.api.responses import Json
from app.service import catalog, erasure
from app.service.spec import NO_NUL

router = guarded_router(prefix="/v1/collections/{collection}", tag="Series")


@router.get("/series", response_model=schemas.SeriesPage)
@needs("forecast")
def list_series(
    service: TheService,
    collection: CollectionName,
    cursor: Annotated[int, Query(ge=0, lt=2**62, description="The last page's `next`.")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    search: Annotated[str | None, Query(max_length=limits.MAX_ID_BYTES, pattern=NO_NUL)] = None,
) -> Response:
    return Json(
        catalog.list_series(service, collection, after=cursor, limit=limit, containing=search)
    )


class NothingErased(BaseModel):
    erased: bool
    blocked: bool
    detail: str


@router.delete(
    "/series",
    status_code=204,
    responses={200: {"model": NothingErased, "description": "There was no such series."}},
)
@needs("admin")
def delete_series(
    service: TheService, collection: CollectionName, series: SeriesName, block: bool = False
) -> Response:
    """Erase a series and all that was derived from it. With `block`, it can never come back."""
    if erasure.erase_series(service, collection, series, block=block):
        return Response(status_code=204)
    done = "The id is blocked from now on" if block else "Its Nightscout targets are revoked"
    detail = f"Series {series!r} is not in this collection, so no readings were erased. {done}."
    return Json({"erased": False, "blocked": block, "detail": detail})


@router.get("/readings", response_model=schemas.Readings)
@needs("forecast")
def get_readings(
    service: TheService,
    collection: CollectionName,
    series: SeriesName,
    start: TimeInQuery = None,
    end: TimeInQuery = None,
    last: Annotated[int | None, Query(ge=1, le=limits.MAX_READINGS_A_PAGE)] = None,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_READINGS_A_PAGE)] = limits.MAX_READINGS_A_PAGE,
) -> Response:
    """One entry a filled slot, from `start` on and before `end`. `last` gives the newest."""
    return Json(
        catalog.get_readings(
            service, collection, series, start=start, end=end, last=last, limit=limit
        )
    )
