import re
from typing import Annotated

from fastapi import Header, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api import schemas
from app.api.access import guarded_router, needs
from app.api.bodies import OutcomesBody, ReadingsBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.errors import Unauthorized
from app.service import observe, webhooks
from app.service.spec import NAME_PATTERN

router = guarded_router(prefix="/v1/collections/{collection}", tag="Readings")

Delivery = Annotated[
    str | None,
    Header(alias="webhook-id", description="A request with this id is applied only once."),
]


async def _is_signed(request: Request) -> bool:
    if "webhook-signature" not in request.headers:
        return False
    if not re.fullmatch(NAME_PATTERN, name := request.path_params["collection"]):
        raise Unauthorized(webhooks.REFUSAL)
    candidates = await run_in_threadpool(webhooks.secrets_of, request.app.state.service, name)
    await run_in_threadpool(webhooks.verify, candidates, request.headers, await request.body())
    return True


@router.post("/readings", response_model=schemas.Receipt)
@needs("ingest", proof=_is_signed)
def post_readings(
    service: TheService, collection: CollectionName, body: ReadingsBody, delivery: Delivery = None
) -> Response:
    """Store readings, all or none. The answer comes once they are durable.

    A Standard Webhooks signature does in place of a key.
    """
    segments = [series.to_segment() for series in body.series]
    return Json(observe.add_readings(service, collection, segments, delivery=delivery))


@router.post("/outcomes", response_model=schemas.Receipt)
@needs("ingest", proof=_is_signed)
def post_outcomes(
    service: TheService, collection: CollectionName, body: OutcomesBody, delivery: Delivery = None
) -> Response:
    """Store values, whole or in part, as readings from each forecast's start.

    A Standard Webhooks signature does in place of a key.
    """
    return Json(observe.add_outcomes(service, collection, body.to_outcomes(), delivery=delivery))
