from typing import Annotated

from fastapi import APIRouter, Body, Response

from app.api import schemas
from app.api.parameters import AnySeries, CollectionName, TheService
from app.api.responses import Json
from app.service import catalog, erasure, scores, screening
from app.service.spec import Spec

router = APIRouter(prefix="/v1/collections", tags=["Collections"])

SETTINGS = [{"step": "5m", "profile": "cgm"}, {"step": 60, "profile": "cloud", "horizon": 30}]


@router.get("", response_model=schemas.Collections)
def list_collections(service: TheService) -> Response:
    return Json({"collections": catalog.list_collections(service)})


@router.put("/{collection}", response_model=schemas.Collection)
def put_collection(
    service: TheService, collection: CollectionName, spec: Annotated[Spec, Body(examples=SETTINGS)]
) -> Response:
    """Create a collection, or replace its settings."""
    return Json(catalog.put_collection(service, collection, spec))


@router.get("/{collection}", response_model=schemas.Collection)
def get_collection(service: TheService, collection: CollectionName) -> Response:
    return Json(catalog.get_collection(service, collection))


@router.delete("/{collection}", status_code=204)
def delete_collection(service: TheService, collection: CollectionName) -> None:
    """Erase the collection and all that it holds."""
    erasure.erase_collection(service, collection)


@router.get("/{collection}/screen", response_model=schemas.Screen)
def get_screen(
    service: TheService, collection: CollectionName, series: AnySeries = None
) -> Response:
    """The regime screen of a series, or of the collection."""
    return Json(screening.screen(service, collection, series))


@router.get("/{collection}/scores", response_model=schemas.Scores)
def get_scores(
    service: TheService, collection: CollectionName, series: AnySeries = None
) -> Response:
    """How served forecasts have done, beside frozen and persistence."""
    return Json(scores.scores(service, collection, series))
