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
from app.errors import Unavailable
from app.settings import Settings

MAX_WAITING_WRITES = 512
# The rest wait unparsed, and leave threads free for reads and health checks.
WRITES_AT_ONCE = 8
# A lane holds this many bodies of the largest size.
LARGEST_BODIES = 2
STALL_SECONDS, TURN_SECONDS = 60, 10
GONE = "The caller closed the connection."


@dataclass
class _Lane:
    name: str
    max_requests: int
    max_bytes: int
    # Writes wait here for a turn. Forecasts wait in their queue, and can be dropped there.
    turns: asyncio.Semaphore | None = None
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

    def __init__(self, lane: _Lane, scope: Scope, receive: Receive, wait: asyncio.Timeout) -> None:
        self._lane, self._scope, self._receive, self._wait = lane, scope, receive, wait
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
            stated = int(Headers(scope=self._scope).get("content-length", 0))
            # One that could never fit is for the edge to refuse, as too large.
            self._check_room(min(stated, lane.max_bytes // LARGEST_BODIES))
        message = await self._next_piece()
        self.held.enter_context(lane.holding(size=len(message.get("body", b""))))
        self._check_room(0)
        if not message.get("more_body"):
            self._has_arrived = True
            self._watcher = asyncio.create_task(self._watch())
            if lane.turns:
                await self._take_turn(lane.turns)
        return message

    def stop_watching(self) -> None:
        if self._watcher:
            self._watcher.cancel()

    def _check_room(self, more_bytes: int) -> None:
        self._lane.check_room(more_bytes)
        if not self._lane.turns:
            # Parsing what is then refused would take the time that the queue needs to drain.
            try:
                self._scope["app"].state.queue.check_room()
            except Unavailable as error:
                raise HTTPException(503, str(error)) from None

    async def _take_turn(self, turns: asyncio.Semaphore) -> None:
        try:
            async with asyncio.timeout(TURN_SECONDS):
                await turns.acquire()
        except TimeoutError:
            detail = f"The write waited for its limit of {TURN_SECONDS} seconds. Try again."
            raise HTTPException(503, detail) from None
        self.held.callback(turns.release)
        self.stop_watching()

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
        self._app, room = app, LARGEST_BODIES * settings.max_body_bytes
        self._forecasts = _Lane("forecasts", settings.max_queued_series, room)
        self._writes = _Lane("writes", MAX_WAITING_WRITES, room, asyncio.Semaphore(WRITES_AT_ONCE))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        is_forecast = scope["method"] == "POST" and scope["path"].endswith("/forecasts")
        wait = asyncio.timeout(None)
        visit = _Visit(self._forecasts if is_forecast else self._writes, scope, receive, wait)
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
