"""JSON answers, and errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from app.errors import AftercastError
from app.logs import log_failure

logger = logging.getLogger(__name__)

PROBLEM = "application/problem+json"
MOST_FAULTS_NAMED = 3
HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Json(JSONResponse):
    """Returned by routes as it is, so that FastAPI does not walk through every number."""

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    # A caller's text may hold half of a surrogate pair, which JSON cannot.
    detail = detail.encode(errors="replace").decode()
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    headers = {**HEADERS_BY_STATUS.get(status, {}), **(headers or {})}
    return Json(body | {"detail": detail, **more}, status, headers, media_type=PROBLEM)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(AftercastError)
    async def known(request: Request, error: AftercastError) -> Response:
        return problem(error.status, str(error))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        return problem(error.status_code, str(error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(415, "Send the body as JSON, with Content-Type: application/json.")
        faults = error.errors()[:MOST_FAULTS_NAMED]
        return problem(422, " ".join(_explain(fault, error.body) for fault in faults))


def unexpected(error: Exception) -> Response:
    log_failure(logger, "A request", error)
    return problem(500, "The service failed. Its log says where.")


def _explain(fault: dict[str, Any], body: Any) -> str:
    part, *path = fault["loc"]
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault['ctx']['error']}, at character {path[0]}."
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "extra_forbidden":
        cause = "there is no such field"
    elif (
        isinstance(given := fault.get("input"), str | int | float)
        and fault["type"] != "value_error"
    ):
        cause += f", but is {repr(given)[:40]}"
    field = "".join(f"[{key}]" if isinstance(key, int) else f".{key[:80]}" for key in path)
    return f"{_series_named(path, body)}{field.lstrip('.') or part}: {cause}."


def _series_named(path: Sequence[str | int], body: Any) -> str:
    if len(path) > 1 and path[0] == "series" and isinstance(path[1], int):
        item = body["series"][path[1]]
        if isinstance(item, dict) and isinstance(item.get("id"), str):
            return f"Series {item['id'][:200]!r}, "
    return ""
