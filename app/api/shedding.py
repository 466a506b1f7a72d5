"""Refuse bodies that there is no room for, and drop waiting requests whose caller has gone.

It acts when a route reads its body, so a caller who is not let in takes up no room.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.responses import problem
from app.settings import Settings

MAX_WAITING_WRITES = 512
# The rest wait unparsed, and leave threads free for reads and health checks.
WRITES_AT_ONCE = 8
# A lane holds this many bodies of the largest size.
LARGEST_BODIES = 2
STALL_SECONDS = 60
GONE = "The caller closed the connection."


@dataclass
class _Lane:
    name: str
    max_requests: int
    max_bytes: int
    # None for forecasts, which wait in a queue of their own and can be dropped there.
    turns: asyncio.Semaphore | None
    requests: int = 0
    held_bytes: int = 0

    def check_room(self, more_bytes: int) -> None:
        if self.requests > self.max_requests:
            limit = f"{self.max_requests} requests"
        elif self.held_bytes + more_bytes > self.max_bytes:
            limit = f"{self.max_bytes} bytes"
        else:
            return
        raise HTTPException(503, f"Waiting {self.name} are at their limit of {limit}. Try again.")

    @contextlib.contextmanager
    def holding(self, *, requests: int = 0, size: int = 0) -> Iterator[None]:
        self.requests += requests
        self.held_bytes += size
        try:
            yield
        finally:
            self.requests -= requests
            self.held_bytes -= size


class _Visit:
    """One request's hold on its lane, from the first read of its body."""

    def __init__(self, lane: _Lane, receive: Receive, stated: int, wait: asyncio.Timeout) -> None:
        self._lane, self._receive, self._stated, self._wait = lane, receive, stated, wait
        self.held = contextlib.ExitStack()
        self._has_begun = self._has_arrived = False
        self._watcher: asyncio.Task[None] | None = None

    async def receive(self) -> Message:
        if self._has_arrived:
            return await self._receive()
        lane = self._lane
        if not self._has_begun:
            self._has_begun = True
            self.held.enter_context(lane.holding(requests=1))
            lane.check_room(self._stated)
        message = await self._next_piece()
        self.held.enter_context(lane.holding(size=len(message.get("body", b""))))
        lane.check_room(0)
        if not message.get("more_body"):
            self._has_arrived = True
            self._watcher = asyncio.create_task(self._watch())
            if lane.turns:
                await lane.turns.acquire()
                self.held.callback(lane.turns.release)
                self.stop_watching()
        return message

    def stop_watching(self) -> None:
        if self._watcher:
            self._watcher.cancel()

    async def _next_piece(self) -> Message:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, f"The body stalled for {STALL_SECONDS} seconds.") from None
        if message["type"] == "http.disconnect":
            raise HTTPException(408, GONE)
        return message

    async def _watch(self) -> None:
        await self._receive()  # after the body, the only message is that of a disconnection
        self._wait.reschedule(0)


class Shedding:
    """Forecasts and writes have a lane each, so that an import cannot crowd out an alert."""

    def __init__(self, app: ASGIApp, *, settings: Settings) -> None:
        self._app, self._largest = app, settings.max_body_bytes
        room = LARGEST_BODIES * self._largest
        self._forecasts = _Lane("forecasts", settings.max_queued_series, room, None)
        self._writes = _Lane("writes", MAX_WAITING_WRITES, room, asyncio.Semaphore(WRITES_AT_ONCE))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        is_forecast = scope["method"] == "POST" and scope["path"].endswith("/forecasts")
        stated = min(int(Headers(scope=scope).get("content-length", 0)), self._largest)
        wait = asyncio.timeout(None)
        visit = _Visit(self._forecasts if is_forecast else self._writes, receive, stated, wait)
        has_answered = False

        async def answering(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            visit.stop_watching()
            await send(message)

        try:
            async with wait:
                with visit.held:
                    visit.held.callback(visit.stop_watching)
                    await self._app(scope, visit.receive, answering)
        except TimeoutError:
            if not wait.expired():
                raise
            if not has_answered:
                # Nobody reads it, but it is counted.
                await problem(408, GONE)(scope, receive, send)
