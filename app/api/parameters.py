"""Parameters that several routes share."""

import contextlib
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, params
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_flat_params
from pydantic import PlainValidator

from app import limits
from app.api.bodies import to_seconds
from app.errors import InvalidInput
from app.service.core import Service
from app.service.spec import NAME_PATTERN


# Async, or FastAPI would hand it to a thread for every request.
async def _service(request: Request) -> Service:
    return request.app.state.service


def _time_in_query(text: Any) -> float:
    with contextlib.suppress(ValueError):
        text = float(text)
    return to_seconds(text)


def query_check(route: Dependant) -> Callable[[Request], None]:
    """A mistyped filter must not widen a call: to all series' scores, or to erasing them all."""
    fields = get_flat_params(route)
    elsewhere = params.Path | params.Header
    known = {field.alias for field in fields if not isinstance(field.field_info, elsewhere)}

    def check(request: Request) -> None:
        # Uploader apps, browsers and probes add parameters of their own to the other paths.
        if not request.scope["query_string"] or not request.url.path.startswith("/v1/"):
            return
        if unknown := request.query_params.keys() - known:
            raise InvalidInput(
                f"The query parameter {min(unknown)[:80]!r} is unknown. "
                f"This call takes {', '.join(sorted(known)) or 'none'}."
            )

    return check


TheService = Annotated[Service, Depends(_service)]
CollectionName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["ward"])]
SeriesName = Annotated[str, Query(min_length=1, max_length=limits.MAX_ID_BYTES)]
AnySeries = Annotated[str | None, Query(min_length=1, max_length=limits.MAX_ID_BYTES)]
TimeInQuery = Annotated[
    Annotated[float, PlainValidator(_time_in_query, json_schema_input_type=str)] | None,
    Query(description="RFC 3339 or Unix seconds."),
]
