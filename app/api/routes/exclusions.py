import math
from typing import Annotated

from fastapi import Path, Response

from app.api import schemas
from app.api.access import guarded_router, needs
from app.api.bodies import ExclusionBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.service import exclusions

router = guarded_router(prefix="/v1/collections/{collection}/exclusions", tag="Exclusions")


@router.post("", status_code=201, response_model=schemas.Exclusion)
@needs("admin")
def post_exclusion(
    service: TheService, collection: CollectionName, body: ExclusionBody
) -> Response:
    """Count a time range as a gap in context, memory, fitting and scores. Its readings stay."""
    starts, ends = math.floor(body.start), math.ceil(body.end)
    added = exclusions.exclude(
        service, collection, starts=starts, ends=ends, series_name=body.series, reason=body.reason
    )
    return Json(added, 201)


@router.get("", response_model=schemas.Exclusions)
@needs("forecast")
def list_exclusions(service: TheService, collection: CollectionName) -> Response:
    return Json({"exclusions": exclusions.list_exclusions(service, collection)})


@router.delete("/{exclusion_id}", status_code=204)
@needs("admin")
def delete_exclusion(
    service: TheService,
    collection: CollectionName,
    exclusion_id: Annotated[int, Path(ge=0, lt=2**62)],
) -> None:
    exclusions.include(service, collection, exclusion_id)
