"""Time every interface that users call, on a small input and a ten times larger one.

    python -m benchmarks.interfaces [--only service commands fleet stock]

It needs the `benchmarks` extra and an idle machine. The data is simulated glucose.
"""

import argparse
import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from app.arrays import Floats
from app.correction.quantiles import DECILES
from app.settings import usable_cores
from benchmarks import meters
from benchmarks.meters import Cost, encoded, measured, post_all
from benchmarks.server import AFTERCAST, environment_for, free_port, serving, wait_for

START, STEP, CONTEXT, HISTORY, FUTURE = 1_700_000_100, 300, 512, 4000, 3000
SIZES, FLEET = (3, 30), 10_000
URL = "/v1/collections/timed"


def records(count: int, length: int) -> Floats:
    random = np.random.default_rng(1)
    day = np.sin(2 * np.pi * (np.arange(length) / 288 + random.random((count, 1)))) ** 5
    wander = lfilter([1], [1, -1.7, 0.72], random.normal(0, 1.5, (count, length)))
    return (140 + 45 * day + wander).clip(40, 400).round()


def segment(data: Floats, series: int, begin: int, end: int) -> dict[str, object]:
    return {"id": f"s{series}", "start": START + begin * STEP, "values": data[series, begin:end]}


def sliding(data: Floats, per_request: int = 1) -> Iterator[bytes]:
    """Each series' window, a step later each time, so that no answer repeats."""
    ends = itertools.product(range(HISTORY + 1, data.shape[1]), range(len(data)))
    windows = (segment(data, series, end - CONTEXT, end) for end, series in ends)
    while batch := list(itertools.islice(windows, per_request)):
        yield encoded({"series": batch, "quantiles": DECILES})


def report(what: str, size: object, figure: str, cost: Cost | None = None) -> None:
    print(
        f"| {what} | {size} | {figure} | {f'{cost.peak_mb:.0f} MB' if cost else ''} |", flush=True
    )


def spread(times: Floats) -> str:
    return "p50 {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(times, [50, 99]))


def time_forecasts(what: str, url: str, pid: int, data: Floats, bodies: Iterator[bytes]) -> None:
    size = f"{len(data)} series"
    with measured(pid) as cost:
        times = post_all(url, list(itertools.islice(bodies, 200)))
    report(f"{what}: one", size, spread(times), cost)
    ready = list(itertools.islice(bodies, 600))
    with measured(pid) as cost:
        post_all(url, ready, clients=32)
    report(f"{what}: 32 clients", size, f"{len(ready) / cost.seconds:.0f} a second", cost)
    count = len(data) * 100 // 3
    body = next(sliding(data, count))
    with measured(pid) as cost:
        post_all(url, [body])
    report(f"{what}: one request", f"{count} windows", f"{cost.seconds:.2f} s", cost)


def service(folder: Path, count: int) -> None:
    data, size = records(count, HISTORY + FUTURE), f"{count} series"
    bodies = sliding(data)
    with serving(folder) as (client, process):
        base, pid = f"{client.base_url}{URL}", process.pid
        client.put(URL, json={"step": STEP, "profile": "cgm"}).raise_for_status()
        history = encoded({"series": [segment(data, s, 0, HISTORY) for s in range(count)]})
        with measured(pid) as cost:
            post_all(f"{base}/readings", [history])
        report("Bulk readings", size, f"{count * HISTORY / cost.seconds:,.0f} a second", cost)
        with measured(pid) as cost:
            client.get(f"{URL}/screen").raise_for_status()
        report("First screen", size, f"{cost.seconds:.2f} s", cost)
        with measured(pid) as cost:
            client.post(f"{URL}/fit", json={}).raise_for_status()
            meters.wait_until_idle(client)
        described = client.get(URL).json()
        windows = f"{described['memory']['windows']:,} windows"
        report("Backfill and fit", windows, f"{cost.seconds:.0f} s", cost)
        time.sleep(5)
        time_forecasts(described["corrector"]["method"], f"{base}/forecasts", pid, data, bodies)
        time.sleep(5)
        meters.wait_until_idle(client)

        rounds = iter(range(60))
        idle = post_all(f"{base}/forecasts", meters.while_true(lambda: next(rounds) < 50, bodies))
        report("Forecast, light load", size, spread(idle))
        with measured(pid) as cost:
            client.post(f"{URL}/fit", json={}).raise_for_status()
            busy = post_all(
                f"{base}/forecasts", meters.while_true(lambda: meters.is_busy(client), bodies)
            )
        report("The same during a fit", windows, f"{spread(busy)}; fit {cost.seconds:.0f} s", cost)

        asked = {"series": [{"id": f"s{series}"} for series in range(count)]}
        outcomes = [
            encoded({"outcomes": [{"forecast_id": f["forecast_id"], "values": f["point"]}]})
            for f in client.post(f"{URL}/forecasts", json=asked).json()["forecasts"]
        ]
        report("Outcome", size, f"{np.median(post_all(f'{base}/outcomes', outcomes)):.1f} ms")
        report("Scores", size, f"{client.get(f'{URL}/scores').elapsed.total_seconds():.2f} s")
    began = time.perf_counter()
    with serving(folder) as (client, process):
        report("Warm start", windows, f"{time.perf_counter() - began:.1f} s")
        [first] = post_all(f"{client.base_url}{URL}/forecasts", [next(bodies)])
        report("First forecast after it", windows, f"{first:.0f} ms")


def commands(folder: Path, count: int) -> None:
    data, path = records(count, HISTORY), folder / "readings.csv"
    times = pd.to_datetime(START + STEP * np.arange(HISTORY), unit="s", utc=True)
    pd.DataFrame(data.T, index=times.rename("time")).add_prefix("glucose ").to_csv(path)

    def run(*arguments: object) -> None:
        command = [AFTERCAST, *map(str, arguments)]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, env=environment_for(folder), stdout=quiet, stderr=quiet)
        with measured(process.pid) as cost:
            if process.wait():
                raise RuntimeError(f"{command} failed")
        report(
            f"`aftercast {arguments[0]}`", f"{data.size:,} readings", f"{cost.seconds:.2f} s", cost
        )

    run("--help")
    run("screen", path)
    run("backtest", path)
    with serving(folder) as (client, _):
        run("import", path, "--collection", "imported", "--url", client.base_url)


def fleet(folder: Path) -> None:
    """Every series sends a reading and asks for a forecast, in a request of its own."""
    length, steps = HISTORY, 2
    data = records(FLEET, length + steps)
    with serving(folder) as (client, process):
        base = f"{client.base_url}{URL}"
        client.put(URL, json={"step": STEP, "profile": "cgm"}).raise_for_status()
        for first in range(0, FLEET, 100):
            history = [segment(data, s, 0, length) for s in range(first, first + 100)]
            post_all(f"{base}/readings", [encoded({"series": history})])
        client.post(f"{URL}/fit", json={}).raise_for_status()
        meters.wait_until_idle(client)
        method = client.get(URL).json()["corrector"]["method"]
        for at in range(length, length + steps):
            bodies = [encoded({"series": [segment(data, s, at, at + 1)]}) for s in range(FLEET)]
            spent = meters.cpu_seconds(process.pid)
            with measured(process.pid) as cost:
                post_all(f"{base}/forecasts", bodies, clients=32)
                time.sleep(5)
            share = (meters.cpu_seconds(process.pid) - spent) / (STEP * usable_cores())
            report(
                f"One step, by {method}", f"{FLEET:,} series", f"{share:.0%} of the machine", cost
            )

        client.put(f"{URL}-long", json={"step": 1}).raise_for_status()
        for name, held in (("short", 1000), ("long", 1_000_000)):
            record = {"id": name, "start": START, "values": np.ones(held)}
            post_all(f"{base}-long/readings", [encoded({"series": [record]})])
            news = (
                {"id": name, "timestamps": [START + held + i], "values": [1]} for i in range(200)
            )
            times = post_all(f"{base}-long/readings", [encoded({"series": [new]}) for new in news])
            report("One reading", f"after {held:,}", spread(times))


def stock() -> None:
    port, began = free_port(), time.perf_counter()
    url = f"http://127.0.0.1:{port}"

    def is_ready() -> bool:
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success
        return False

    command = [sys.executable, "-m", "benchmarks.stock_server", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(is_ready, "the stock server")
            report("stock: warm start", "", f"{time.perf_counter() - began:.1f} s")
            for count in SIZES:
                data = records(count, HISTORY + FUTURE)
                time_forecasts("stock", f"{url}/predict", process.pid, data, sliding(data))
        finally:
            for member in meters.family(process.pid):
                member.kill()


def main() -> None:
    parts = ("service", "commands", "fleet", "stock")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="numbers of series")
    args = parser.parse_args()
    print("| Interface | Size | Result | Peak memory |\n|---|---|---|---|")
    for part, count in itertools.product((service, commands), args.sizes):
        if part.__name__ in args.only:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder), count)
    if "fleet" in args.only:
        with tempfile.TemporaryDirectory() as folder:
            fleet(Path(folder))
    if "stock" in args.only:
        stock()


if __name__ == "__main__":
    main()
