"""Read-only views of a collection. The dashboard is drawn from them."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from app.api import schemas
from app.api.access import guarded_router, needs
from app.api.parameters import AnySeries, CollectionName, SeriesName, TheService
from app.api.responses import Json
from app.service import gains, overview

router = guarded_router(prefix="/v1/collections/{collection}", tag="Overview")


class Gain(BaseModel):
    forecasts: int
    gain: float | None = Field(description="The share of frozen's CRPS that was saved.")


class PeriodGain(Gain):
    start: str
    seconds: int


class SeriesGain(Gain):
    id: str


class Ranking(BaseModel):
    scored: int
    helped: int
    hurt: int
    helped_most: list[SeriesGain]
    hurt_most: list[SeriesGain]


class Gains(schemas.Scores):
    interval: tuple[float, float] | None = Field(
        description="95%, of the gain in CRPS; null while the evidence is thin."
    )
    periods: list[PeriodGain] = Field(description="Those that hold a forecast, oldest first.")
    series: Ranking


class Learning(BaseModel):
    due: bool = Field(description="The evidence has grown enough for a backfill or a fit.")
    backfilling: bool = Field(description="A fit, too, begins with a backfill.")
    job: schemas.Job | None = Field(description="The one under way, or else the newest.")
    slots_to_fit: int = Field(description="About how many a lone series needs for a first fit.")


class VerdictCount(BaseModel):
    verdict: str
    series: int
    explanation: str


class SeriesRegime(schemas.Regime):
    id: str


class Regimes(BaseModel):
    context: int
    concentrated: float = Field(description="The least concentration that counts as a period.")
    verdicts: list[VerdictCount]
    series: list[SeriesRegime] = Field(description=f"Up to {overview.MOST_MAPPED} with a period.")


class StoredForecast(BaseModel):
    forecast_id: str
    start: str
    method: str


class StoredForecasts(BaseModel):
    id: str
    timezone: str
    forecasts: list[StoredForecast]


@router.get("/gains", response_model=Gains)
@needs("forecast")
def get_gains(
    service: TheService, collection: CollectionName, series: AnySeries = None
) -> Response:
    """The scores, with the gain's interval, its course through time and its split by series."""
    return Json(gains.gains(service, collection, series))


@router.get("/learning", response_model=Learning)
@needs("forecast")
def get_learning(service: TheService, collection: CollectionName) -> Response:
    """How far backfilling and fitting have come."""
    return Json(overview.learning(service, collection))


@router.get("/regimes", response_model=Regimes)
@needs("forecast")
def get_regimes(service: TheService, collection: CollectionName) -> Response:
    """The series' stored screens, counted by verdict and sampled evenly."""
    return Json(overview.regimes(service, collection))


@router.get("/forecasts", response_model=StoredForecasts)
@needs("forecast")
def list_forecasts(
    service: TheService,
    collection: CollectionName,
    series: SeriesName,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> Response:
    """A series' stored forecasts, newest first."""
    return Json(overview.stored_forecasts(service, collection, series, limit=limit))
