"""Offer five times what the server can take, as forecasts and then as readings.

python -m benchmarks.overload --seconds 20
"""

import asyncio
import itertools
import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np
import orjson
import psutil
import typer

from benchmarks.server import serving, tiny_backbone

COLLECTION = "/v1/collections/overload"
MEASURING_SECONDS, MEASURING_CALLERS = 5, 4


def bodies(route: str) -> Iterator[bytes]:
    """Large ones, so that one process can offer several times the server's capacity."""

    def body(seed: int) -> bytes:
        values = np.random.default_rng(seed).normal(size=(128, 500)).round(3)
        if route == "forecasts":
            series = [{"values": row[:128].tolist()} for row in values]
        else:
            series = [
                {"id": f"s{number}", "start": 1_000_000_200, "values": row.tolist()}
                for number, row in enumerate(values)
            ]
        return orjson.dumps({"series": series})

    return itertools.cycle([body(seed) for seed in range(7)])


class Load:
    def __init__(self, session: aiohttp.ClientSession, route: str) -> None:
        self._session, self._path, self._bodies = session, f"{COLLECTION}/{route}", bodies(route)

    async def call(self) -> str:
        try:
            async with self._session.post(self._path, data=next(self._bodies)) as answer:
                await answer.read()
        except aiohttp.ClientError as error:
            return type(error).__name__
        is_shed = answer.status == 503 and "Retry-After" in answer.headers
        return "answered" if answer.status == 200 else "shed" if is_shed else str(answer.status)

    async def closed_loop(self) -> tuple[float, Counter[str]]:
        """The rate of answers to a few callers who each wait for theirs."""
        outcomes: Counter[str] = Counter()
        began = time.monotonic()

        async def keep_calling() -> None:
            while time.monotonic() - began < MEASURING_SECONDS:
                outcome = await self.call()
                outcomes[outcome] += 1

        await asyncio.gather(*(keep_calling() for _ in range(MEASURING_CALLERS)))
        return outcomes["answered"] / (time.monotonic() - began), outcomes

    async def open_loop(self, rate: float, seconds: float) -> dict[str, Any]:
        began, calls = time.monotonic(), []
        for number in range(int(rate * seconds)):
            await asyncio.sleep(max(began + number / rate - time.monotonic(), 0))
            calls.append(asyncio.create_task(self.call()))
        offered = time.monotonic()
        outcomes = Counter(await asyncio.gather(*calls))
        return {
            "offered_rate": round(len(calls) / (offered - began), 1),
            "answered_rate": round(outcomes["answered"] / (time.monotonic() - began), 1),
            "outcomes": dict(outcomes),
            "seconds_to_drain": round(time.monotonic() - offered, 1),
        }


async def overload(
    url: str, server: psutil.Process, route: str, factor: float, seconds: float
) -> dict[str, Any]:
    headers = {"Content-Type": "application/json"}
    # An idle connection is given up well before the server would close it.
    unlimited = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
    async with aiohttp.ClientSession(url, headers=headers, connector=unlimited) as session:
        load = Load(session, route)
        await load.call()
        capacity, _ = await load.closed_loop()
        megabytes, health = [server.memory_info().rss >> 20], []
        flood = asyncio.create_task(load.open_loop(factor * capacity, seconds))
        while not flood.done():
            async with session.get("/readyz") as answer:
                health.append(answer.status)
            megabytes.append(server.memory_info().rss >> 20)
            await asyncio.sleep(0.25)
        capacity_after, after = await load.closed_loop()
    during = flood.result()
    return {
        "capacity": round(capacity, 1),
        **during,
        "capacity_after": round(capacity_after, 1),
        "megabytes_before_and_peak": [megabytes[0], max(megabytes)],
        "faults": {
            "other_answers": sorted(during["outcomes"].keys() - {"answered", "shed"}),
            "nothing_shed": "shed" not in during["outcomes"],
            "unready": sum(status != 200 for status in health),
            "refused_afterwards": after.total() - after["answered"],
        },
    }


def main(factor: float = 5, seconds: float = 20) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with serving(folder, tiny_backbone(folder)) as (client, process):
            client.put(COLLECTION, json={"step": 300, "horizon": 12}).raise_for_status()
            url, server = str(client.base_url), psutil.Process(process.pid)
            report = {
                route: asyncio.run(overload(url, server, route, factor, seconds))
                for route in ("forecasts", "readings")
            }
    print(json.dumps(report, indent=2))
    raise typer.Exit(any(any(each["faults"].values()) for each in report.values()))


if __name__ == "__main__":
    typer.run(main)
