from fastapi import Response

from app.api import schemas
from app.api.access import guarded_router, needs
from app.api.bodies import OutcomesBody, ReadingsBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.service import observe

router = guarded_router(prefix="/v1/collections/{collection}", tag="Readings")


@router.post("/readings", response_model=schemas.Receipt)
@needs("ingest")
def post_readings(service: TheService, collection: CollectionName, body: ReadingsBody) -> Response:
    """Store readings, all or none. The answer comes once they are durable."""
    segments = [series.to_segment() for series in body.series]
    return Json(observe.add_readings(service, collection, segments))


@router.post("/outcomes", response_model=schemas.Receipt)
@needs("ingest")
def post_outcomes(service: TheService, collection: CollectionName, body: OutcomesBody) -> Response:
    """Store values, whole or in part, as readings from each forecast's start."""
    return Json(observe.add_outcomes(service, collection, body.to_outcomes()))
