"""As much of Nightscout's v1 API as its uploaders call. The secret alone picks the series."""

import secrets
from typing import Annotated, Any

from fastapi import Body, Request, Response
from starlette.concurrency import run_in_threadpool

from app import limits
from app.api.access import Rule, guarded_router
from app.api.parameters import TheService
from app.api.responses import Json
from app.errors import TooLarge
from app.formats.nightscout import as_entries
from app.service import nightscout

router = guarded_router(prefix="/api/v1", tag="Webhooks and Nightscout")

Documents = Annotated[list[Any] | dict[str, Any], Body()]
# Uploaders read the version to learn what they may send.
STATUS = {"status": "ok", "name": "Aftercast", "version": "15.0.0", "apiEnabled": True}


async def _has_secret(request: Request) -> bool:
    service, secret = request.app.state.service, request.headers.get("api-secret", "")
    request.state.target = await run_in_threadpool(nightscout.find_target, service, secret)
    return True


uploader = Rule(proof=_has_secret)


def _listed(body: Documents) -> list[Any]:
    if len(entries := as_entries(body)) > limits.MAX_READINGS_A_PAGE:
        raise TooLarge(f"An upload may hold at most {limits.MAX_READINGS_A_PAGE} entries.")
    return entries


def _acknowledged(entries: list[Any]) -> Response:
    """Uploaders want status 200 and an `_id` for each entry, used or not."""
    return Json([{"_id": secrets.token_hex(12)} for _ in entries])


@router.post(
    "/entries",
    response_model=list[dict[str, str]],
    openapi_extra={"security": [{"nightscout": []}]},
)
@router.post("/entries/", include_in_schema=False)
@router.post("/entries.json", include_in_schema=False)
@uploader
def post_entries(request: Request, service: TheService, body: Documents) -> Response:
    """Store the `sgv` entries. Others, and sensor error codes, are passed over."""
    entries = _listed(body)
    nightscout.upload(service, request.state.target, entries)
    return _acknowledged(entries)


@uploader
def discard(body: Documents) -> Response:
    """Doses, meals and profiles are not stored. An app that is refused would warn, or retry."""
    return _acknowledged(_listed(body))


@uploader
async def nothing() -> Response:
    return Json([])


@uploader
async def status() -> Response:
    return Json(STATUS)


for _endpoint, _methods, _paths in (
    (status, ["GET"], ["status", "experiments/test"]),
    (discard, ["POST", "PUT"], ["devicestatus", "treatments", "profile", "activity"]),
    (nothing, ["GET"], ["treatments"]),
):
    for _path in _paths:
        for _ending in ("", "/", ".json"):
            router.add_api_route(
                f"/{_path}{_ending}", _endpoint, methods=_methods, include_in_schema=False
            )
router.add_api_route(
    "/treatments/{treatment}", nothing, methods=["DELETE"], include_in_schema=False
)
