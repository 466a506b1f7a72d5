from typing import Annotated

from fastapi import Body, Response

from app.api import schemas
from app.api.access import TheGrant, guarded_router, needs
from app.api.parameters import AnySeries, CollectionName, TheService, TimeInQuery
from app.api.responses import Json
from app.service import catalog, erasure, scores, screening
from app.service.spec import Spec

router = guarded_router(prefix="/v1/collections", tag="Collections")

SETTINGS = [{"step": "5m", "profile": "cgm"}, {"step": 60, "profile": "cloud", "horizon": 30}]


@router.get("", response_model=schemas.Collections)
@needs("forecast", narrows=True)
def list_collections(service: TheService, grant: TheGrant) -> Response:
    """Those that the key reaches."""
    every = catalog.list_collections(service)
    return Json({"collections": [each for each in every if grant.reaches(each["name"])]})


@router.put("/{collection}", response_model=schemas.Collection)
@needs("admin")
def put_collection(
    service: TheService,
    grant: TheGrant,
    collection: CollectionName,
    spec: Annotated[Spec, Body(examples=SETTINGS)],
) -> Response:
    """Create a collection, or replace its settings."""
    if spec.gate_from:
        grant.require_reach(spec.gate_from)
    return Json(catalog.put_collection(service, collection, spec))


@router.get("/{collection}", response_model=schemas.Collection)
@needs("ingest", "forecast")
def get_collection(service: TheService, collection: CollectionName) -> Response:
    return Json(catalog.get_collection(service, collection))


@router.delete("/{collection}", status_code=204)
@needs("admin")
def delete_collection(service: TheService, collection: CollectionName) -> None:
    """Erase the collection and all that it holds. A restore does not bring it back."""
    erasure.erase_collection(service, collection)


@router.get("/{collection}/screen", response_model=schemas.Screen)
@needs("forecast")
def get_screen(
    service: TheService, collection: CollectionName, series: AnySeries = None
) -> Response:
    """The regime screen of a series, or of the collection."""
    return Json(screening.screen(service, collection, series))


@router.get("/{collection}/scores", response_model=schemas.Scores)
@needs("forecast")
def get_scores(
    service: TheService,
    collection: CollectionName,
    series: AnySeries = None,
    start: TimeInQuery = None,
    end: TimeInQuery = None,
) -> Response:
    """How served forecasts have done, beside frozen and persistence.

    With `start` or `end`, only those that begin from `start` on and before `end` count.
    """
    return Json(scores.scores(service, collection, series, start=start, end=end))
