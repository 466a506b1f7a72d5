from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from app.api.access import guarded_router, needs
from app.api.parameters import AnySeries, CollectionName, SeriesName, TheService, TimeInQuery
from app.api.responses import Json
from app.service import anomalies, export
from app.service.anomalies import MAX_SLOTS_A_PAGE

router = guarded_router(tag="Forecasts")

MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class Anomalies(BaseModel):
    id: str
    lead: int = Field(description="Seconds by which each forecast's newest reading came earlier.")
    timestamps: list[str]
    values: list[float]
    scores: list[float | None] = Field(description="Signed normal deviates; null while warming up.")
    expected: list[float | None] = Field(description="The forecast's median.")
    lower: list[float | None] = Field(description="Its 0.01 quantile.")
    upper: list[float | None] = Field(description="Its 0.99 quantile.")
    stored: list[bool] = Field(description="The forecast was served then, not recomputed now.")
    next: str | None = Field(description="The `start` of the next page.")


@router.get("/anomalies", response_model=Anomalies)
@needs("forecast")
def get_anomalies(
    service: TheService,
    collection: CollectionName,
    series: SeriesName,
    start: TimeInQuery = None,
    end: TimeInQuery = None,
    limit: Annotated[int, Query(ge=1, le=MAX_SLOTS_A_PAGE, description="Slots.")] = 100,
) -> Response:
    """A score for each reading from `start` on and before `end`. Without `start`, the newest."""
    return Json(anomalies.anomalies(service, collection, series, start=start, end=end, limit=limit))


@router.get(
    "/export/{table}",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
@needs("forecast")
def get_export(
    service: TheService,
    collection: CollectionName,
    table: Literal["forecasts", "scores"],
    format: Literal["csv", "parquet"] = "csv",
    series: AnySeries = None,
) -> Response:
    """The stored forecasts, a row a step, or their scores, a row a forecast."""
    return StreamingResponse(
        export.export(service, collection, table, format, series),
        media_type=MEDIA_TYPES[format],
        headers={"Content-Disposition": f'attachment; filename="{collection}-{table}.{format}"'},
    )
