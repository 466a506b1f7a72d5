import asyncio
from typing import Annotated

from fastapi import Path, Request, Response

from app.api import schemas
from app.api.access import grant_in, guarded_router, needs
from app.api.bodies import ForecastsBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json, problem
from app.service import archive

router = guarded_router(prefix="/v1/collections/{collection}", tag="Forecasts")


@router.post("/forecasts", response_model=schemas.Forecasts)
@needs("forecast")
async def post_forecasts(
    request: Request, collection: CollectionName, body: ForecastsBody
) -> Response:
    """Forecast each series. One that cannot be goes to `errors`, and spoils no other."""
    if body.store and any(each.id and each.values is not None for each in body.series):
        grant_in(request).require_role("ingest", purpose='Sending readings without "store": false')
    answer = await asyncio.wrap_future(
        request.app.state.queue.submit(collection, body.to_request())
    )
    errors = [
        {"index": index, "id": body.series[index].id, "detail": str(error)}
        for index, error in answer.errors
    ]
    if not answer.forecasts:
        _, first = answer.errors[0]
        return problem(first.status, str(first), errors=errors)
    return Json({"forecasts": answer.forecasts, "errors": errors})


@router.get("/forecasts/{forecast_id}", response_model=schemas.Forecast)
@needs("forecast")
def get_forecast(
    service: TheService,
    collection: CollectionName,
    forecast_id: Annotated[str, Path(max_length=100)],
) -> Response:
    """A stored forecast, as it was served."""
    return Json(archive.fetch(service, collection, forecast_id))
