"""What every request passes through: the body limit, gzip, timing, and a last resort for errors."""

import time
import zlib

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.responses import unexpected
from app.service.metrics import Metrics

# Answers hold health data: no cache may keep one, and no other site may frame or embed one.
PRIVATE = (
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
)


class Edge:
    def __init__(self, app: ASGIApp, *, max_body_bytes: int, metrics: Metrics) -> None:
        self._app, self._limit, self._metrics = app, max_body_bytes, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), None

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *PRIVATE]
            await send(message)

        try:
            await self._app(scope, self._limited(Headers(scope=scope), receive), watched)
        except Exception as error:
            answer = unexpected(error)
            if status is None:
                await answer(scope, receive, watched)
        # The route's pattern, never the path, which holds callers' names.
        route = getattr(scope.get("route"), "path", "none")
        self._metrics.requests.labels(route, status).observe(time.perf_counter() - began)

    def _limited(self, headers: Headers, receive: Receive) -> Receive:
        """FastAPI lets only an HTTPException through from the reading of a body."""
        is_gzip = headers.get("content-encoding", "").lower() == "gzip"
        gzip = zlib.decompressobj(wbits=31) if is_gzip else None
        stated, room = int(headers.get("content-length", 0)), self._limit

        async def limited() -> Message:
            nonlocal room
            if stated <= self._limit:
                message = await receive()
                if gzip and message["type"] == "http.request":
                    try:
                        message["body"] = gzip.decompress(message.get("body", b""), room + 1)
                    except zlib.error:
                        raise HTTPException(400, "The body is not valid gzip.") from None
                room -= len(message.get("body", b""))
                if room >= 0:
                    if gzip and message["type"] == "http.request":
                        _check_whole(message, ended=gzip.eof, after=gzip.unused_data)
                    return message
            raise HTTPException(
                413, f"The body is over the limit of {self._limit} bytes, expanded."
            )

        return limited


def _check_whole(message: Message, *, ended: bool, after: bytes) -> None:
    """Part of a table would otherwise pass for all of it."""
    if after or not (ended or message.get("more_body")):
        raise HTTPException(400, "The body is not one whole gzip stream.")
