"""Overload, through the whole application, with its work held up at will."""

import asyncio
import threading

import orjson
import pytest

from app.api import shedding
from app.api.application import create_app
from app.service import forecasting, observe
from tests.scenes import START, create

WAIT = 60
READINGS = {"series": [{"id": "a", "start": START, "values": [1, 2, 3]}]}
FORECASTS = {"series": [{"values": [1, 2, 3]}]}


class Call:
    """A request whose caller can stop sending, or hang up."""

    def __init__(self, app, route, body, *, padding=0, is_whole=True):
        content = orjson.dumps(body) + b" " * padding
        self.was_read, self.sent, self._incoming = False, [], asyncio.Queue()
        piece = content if is_whole else content[:5]
        self._incoming.put_nowait(
            {"type": "http.request", "body": piece, "more_body": not is_whole}
        )
        headers = {
            b"host": b"127.0.0.1:8000",
            b"content-type": b"application/json",
            b"content-length": b"%d" % len(content),
        }
        scope = {
            "type": "http",
            "method": "POST",
            "path": f"/v1/collections/c/{route}",
            "query_string": b"",
            "headers": list(headers.items()),
            "http_version": "1.1",
            "scheme": "http",
            "server": ("127.0.0.1", 8000),
        }
        self._task = asyncio.create_task(app(scope, self._receive, self._send))

    def hang_up(self):
        self._incoming.put_nowait({"type": "http.disconnect"})

    async def status(self):
        await asyncio.wait_for(self._task, WAIT)
        return self.sent[0]["status"]

    async def _receive(self):
        self.was_read = True
        return await self._incoming.get()

    async def _send(self, message):
        self.sent.append(message)


class Gate:
    """Holds up every call of a function until it is opened."""

    def __init__(self, monkeypatch, module, name):
        self.calls, self.opened, real = 0, threading.Event(), getattr(module, name)

        def held(*arguments, **options):
            self.calls += 1
            self.opened.wait(WAIT)
            return real(*arguments, **options)

        monkeypatch.setattr(module, name, held)


async def until(condition):
    async with asyncio.timeout(WAIT):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.fixture
def play(open_service):
    def run(scene, **settings):
        service = open_service(**settings)
        create(service)
        app = create_app(service)

        async def within_lifespan():
            async with app.router.lifespan_context(app):
                await scene(app)

        asyncio.run(within_lifespan())

    return run


@pytest.mark.parametrize(
    ("waiting", "padding", "limit"), [(2, 0, b"2 requests"), (9, 800, b"2000 bytes")]
)
def test_when_writes_pile_up_then_more_are_refused_unread_and_forecasts_go_on(
    play, monkeypatch, waiting, padding, limit
):
    monkeypatch.setattr(shedding, "MAX_WAITING_WRITES", waiting)
    gate = Gate(monkeypatch, observe, "add_readings")

    async def scene(app):
        held = [Call(app, "readings", READINGS, padding=padding) for _ in range(2)]
        await until(lambda: gate.calls == 2)
        extra = Call(app, "readings", READINGS, padding=padding)
        assert (await extra.status(), extra.was_read) == (503, False)
        assert (b"retry-after", b"1") in extra.sent[0]["headers"]
        assert limit in extra.sent[1]["body"]
        assert await Call(app, "forecasts", FORECASTS).status() == 200
        gate.opened.set()
        assert [await call.status() for call in held] == [200, 200]
        assert await Call(app, "readings", READINGS, padding=padding).status() == 200

    play(scene, max_body_bytes=1000)


def test_when_the_forecast_queue_is_full_then_more_are_refused_until_it_drains(play, monkeypatch):
    gate = Gate(monkeypatch, forecasting, "answer")
    many = {"series": FORECASTS["series"] * 64}

    async def scene(app):
        calls = []
        for count in (1, 2):
            calls.append(Call(app, "forecasts", many))
            await until(lambda count=count: gate.calls == count)
        rivals = [Call(app, "forecasts", many) for _ in range(2)]
        await until(lambda: any(call.sent for call in rivals))
        extra = Call(app, "forecasts", many)
        assert (await extra.status(), extra.was_read) == (503, False)
        gate.opened.set()
        assert sorted([await call.status() for call in calls + rivals]) == [200, 200, 200, 503]
        assert await Call(app, "forecasts", many).status() == 200

    play(scene, max_queued_series=64)


@pytest.mark.parametrize(
    ("route", "body", "module", "function"),
    [
        ("readings", READINGS, observe, "add_readings"),
        ("forecasts", FORECASTS, forecasting, "answer"),
    ],
)
def test_when_a_waiting_caller_hangs_up_then_its_work_is_not_done(
    play, monkeypatch, route, body, module, function
):
    monkeypatch.setattr(shedding, "WRITES_AT_ONCE", 2)
    gate = Gate(monkeypatch, module, function)

    async def scene(app):
        busy = []
        for count in (1, 2):
            busy.append(Call(app, route, body))
            await until(lambda count=count: gate.calls == count)
        impatient = Call(app, route, body)
        await until(lambda: impatient.was_read)
        impatient.hang_up()
        assert await impatient.status() == 408
        gate.opened.set()
        assert [await call.status() for call in busy] == [200, 200]

    play(scene)
    assert gate.calls == 2


def test_when_a_write_waits_too_long_for_its_turn_then_it_is_refused(play, monkeypatch):
    monkeypatch.setattr(shedding, "WRITES_AT_ONCE", 1)
    monkeypatch.setattr(shedding, "TURN_SECONDS", 0.01)
    gate = Gate(monkeypatch, observe, "add_readings")

    async def scene(app):
        first = Call(app, "readings", READINGS)
        await until(lambda: gate.calls)
        assert await Call(app, "readings", READINGS).status() == 503
        gate.opened.set()
        assert await first.status() == await Call(app, "readings", READINGS).status() == 200

    play(scene)


def test_when_a_body_stalls_then_its_room_is_given_to_others(play, monkeypatch):
    monkeypatch.setattr(shedding, "STALL_SECONDS", 0.01)
    monkeypatch.setattr(shedding, "MAX_WAITING_WRITES", 1)

    async def scene(app):
        assert await Call(app, "readings", READINGS, is_whole=False).status() == 408
        assert await Call(app, "readings", READINGS).status() == 200

    play(scene)
