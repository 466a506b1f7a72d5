"""What a schedule costs for a fleet: a run, a scrape, and the delay of requests during a run.

python -m benchmarks.schedule --series 10000
"""

import re
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import typer

from benchmarks.remote_write import cpu_seconds
from benchmarks.server import serving

URL = "/v1/collections/fleet"
STEP, READINGS = 3600, 512  # a long step, so that no second run begins
SETTINGS = {
    "step": STEP,
    "profile": "cloud",
    "thresholds": {"above": [90]},
    "memory_cap": 100,  # keeps the background backfill out of the figures
}


def load(client: httpx.Client, count: int) -> None:
    random, start = np.random.default_rng(0), time.time() - READINGS * STEP
    day = np.sin(2 * np.pi * np.arange(READINGS) / 24)
    for first in range(0, count, 500):
        series = [
            {
                "id": f'cpu_percent{{instance="host-{n}:9100",job="node"}}',
                "start": start,
                "values": (50 + 20 * day + random.normal(0, 3, READINGS)).round(1).tolist(),
            }
            for n in range(first, min(first + 500, count))
        ]
        client.post(f"{URL}/readings", json={"series": series}).raise_for_status()


def request_milliseconds(client: httpx.Client, count: int) -> list[float]:
    body, taken = {"series": [{"values": list(range(READINGS))}]}, []
    for _ in range(count):
        time.sleep(0.1)
        answer = client.post(f"{URL}/forecasts", json=body).raise_for_status()
        taken.append(answer.elapsed.total_seconds() * 1000)
    return taken


def published(scrape: httpx.Response) -> int:
    return int(re.findall(r"^aftercast_published_series\S+ (\d+)", scrape.text, re.MULTILINE)[0])


def main(series: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as (client, _):
        client.put(URL, json=SETTINGS).raise_for_status()
        load(client, series)
        idle, busy = request_milliseconds(client, 100), []
        began = time.perf_counter()
        client.put(URL, json=SETTINGS | {"schedule": {}}).raise_for_status()
        while published(client.get(f"{URL}/metrics")) < series:
            busy += request_milliseconds(client, 50)
        print(f"First run, with two forecasts a series: {time.perf_counter() - began:.0f} s")
        for name, taken in (("before", idle), ("during", busy)):
            median, high = np.percentile(taken, (50, 99))
            print(f"A request {name} it: {median:.0f} ms at the median, {high:.0f} ms at p99")
        cpu = cpu_seconds(client)
        scrapes = [client.get(f"{URL}/metrics") for _ in range(5)]
        cpu = (cpu_seconds(client) - cpu) / len(scrapes)
    seconds = np.median([scrape.elapsed.total_seconds() for scrape in scrapes])
    lines, size = scrapes[0].text.count("\n"), len(scrapes[0].content) / 1e6
    print(f"A scrape: {seconds:.2f} s, {cpu:.2f} s of CPU time, {lines:,} lines, {size:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
