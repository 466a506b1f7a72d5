"""Parameters that several routes share."""

import contextlib
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from pydantic import PlainValidator

from app import limits
from app.api.bodies import to_seconds
from app.service.core import Service
from app.service.spec import NAME_PATTERN


# Async, or FastAPI would hand it to a thread for every request.
async def _service(request: Request) -> Service:
    return request.app.state.service


def _time_in_query(text: Any) -> float:
    with contextlib.suppress(ValueError):
        text = float(text)
    return to_seconds(text)


TheService = Annotated[Service, Depends(_service)]
CollectionName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["ward"])]
SeriesName = Annotated[str, Query(min_length=1, max_length=limits.MAX_ID_BYTES)]
AnySeries = Annotated[str | None, Query(min_length=1, max_length=limits.MAX_ID_BYTES)]
TimeInQuery = Annotated[
    Annotated[float, PlainValidator(_time_in_query, json_schema_input_type=str)] | None,
    Query(description="RFC 3339 or Unix seconds."),
]
