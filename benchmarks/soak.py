"""A mixed load for ten minutes, watching for 5xx answers and for growth in the server's memory.

python -m benchmarks.soak --minutes 10
"""

import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
import typer

from benchmarks.server import serving, tiny_backbone, wait_for

START, STEP, HISTORY = 1_000_000_200, 300, 400
COLLECTION = "/v1/collections/soak"
# Caps that the run reaches, so that eviction and expiry are part of it.
SETTINGS = {"step": STEP, "context": 64, "horizon": 12, "memory_cap": 1500, "forecast_cap": 1000}
CALLERS, SERIES_A_CALLER = 4, 5
MIX = {"observe": 50, "readings": 20, "by_id": 10, "anonymous": 10, "read": 9, "refused": 1}
# From the second quarter of the run to the last.
MOST_GROWTH = 0.05


class Caller:
    """Owns a few series, and moves them on through time."""

    def __init__(self, client: httpx.Client, number: int) -> None:
        self._client, self._random = client, random.Random(number)
        self._next = {f"s{number}-{each}": 0 for each in range(SERIES_A_CALLER)}

    def send_history(self) -> None:
        series = [self._advance(name, HISTORY) for name in self._next]
        self._post("readings", series).raise_for_status()

    def call_until(self, deadline: float, rate: float) -> Counter[int]:
        statuses: Counter[int] = Counter()
        due = time.monotonic()
        while due < deadline:
            statuses[self._call().status_code] += 1
            due = max(due + self._random.expovariate(rate), time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
        return statuses

    def _call(self) -> httpx.Response:
        name = self._random.choice(list(self._next))
        match self._random.choices(list(MIX), list(MIX.values())):
            case ["observe"]:
                return self._post("forecasts", [self._advance(name, 1)])
            case ["readings"]:
                return self._post("readings", [self._advance(name, 3)])
            case ["by_id"]:
                return self._post("forecasts", [{"id": each} for each in self._next])
            case ["anonymous"]:
                return self._post("forecasts", [{"values": self._values(0, 100)}])
            case ["read"]:
                page = self._random.choice(["scores", "screen", "readings"])
                return self._client.get(f"{COLLECTION}/{page}", params={"series": name})
        return self._post("forecasts", [{"id": f"unknown-{self._random.random()}"}])

    def _post(self, route: str, series: list[dict[str, Any]]) -> httpx.Response:
        return self._client.post(f"{COLLECTION}/{route}", json={"series": series})

    def _advance(self, name: str, slots: int) -> dict[str, Any]:
        first = self._next[name]
        self._next[name] += slots
        return {"id": name, "start": START + first * STEP, "values": self._values(first, slots)}

    def _values(self, first: int, slots: int) -> list[float]:
        cycle = np.sin(2 * np.pi * np.arange(first, first + slots) / 24)
        return [value + self._random.gauss(0, 0.1) for value in cycle.tolist()]


def soak(
    client: httpx.Client, server: psutil.Process, seconds: float, rate: float
) -> dict[str, Any]:
    client.put(COLLECTION, json=SETTINGS).raise_for_status()
    callers = [Caller(client, number) for number in range(CALLERS)]
    for caller in callers:
        caller.send_history()
    client.post(f"{COLLECTION}/fit", json={}).raise_for_status()
    wait_for(lambda: client.get(COLLECTION).json()["corrector"], "the first fit", 900)

    deadline, megabytes = time.monotonic() + seconds, []
    with ThreadPoolExecutor(CALLERS) as pool:
        runs = [pool.submit(caller.call_until, deadline, rate / CALLERS) for caller in callers]
        while time.monotonic() < deadline:
            megabytes.append(server.memory_info().rss / 2**20)
            client.get("/metrics").raise_for_status()
            time.sleep(seconds / 120)
        statuses = sum((run.result() for run in runs), Counter())
    quarters = [round(float(np.median(part)), 1) for part in np.array_split(megabytes, 4)]
    jobs = client.get("/v1/jobs", params={"limit": 1000}).json()["jobs"]
    return {
        "statuses": dict(statuses),
        "megabytes_by_quarter": quarters,
        "jobs": dict(Counter(f"{job['kind']} {job['status']}" for job in jobs)),
        "method": client.get(COLLECTION).json()["corrector"]["method"],
        "faults": {
            "5xx": sum(count for status, count in statuses.items() if status >= 500),
            "failed_jobs": sum(job["status"] == "failed" for job in jobs),
            "memory_grew": quarters[-1] > (1 + MOST_GROWTH) * quarters[1],
        },
    }


def main(minutes: float = 10, rate: float = 20) -> None:
    """`rate` is in requests a second."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with serving(folder, tiny_backbone(folder)) as (client, process):
            report = soak(client, psutil.Process(process.pid), 60 * minutes, rate)
        report["faults"]["tracebacks"] = (folder / "log").read_text().count("Traceback")
    print(json.dumps(report, indent=2))
    raise typer.Exit(any(report["faults"].values()))


if __name__ == "__main__":
    typer.run(main)
