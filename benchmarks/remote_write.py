"""Samples a second through remote write, from several shards into a server of its own.

    python -m benchmarks.remote_write

The cost is mostly a series' row and block, so it depends on how many samples a series has in one
batch. Prometheus' default batch holds one, and the guide's holds several once it falls behind.
"""

import itertools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import typer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.server import serving
from tests.formats import wire

URL = "/v1/collections/fleet"
SCRAPE_MS = 15_000
BATCH_SIZES = (2000, 50_000)
VERSIONS = {1: (wire.V1, wire.message_v1), 2: (wire.V2, wire.message_v2)}


def batches(members: range, *, scrapes: int, batch: int, version: int) -> list[bytes]:
    """One shard's samples in the order of their scrapes. Half of its series are counters."""
    begin = int(time.time() * 1000) - scrapes * SCRAPE_MS
    values = np.random.default_rng(members[0]).gamma(2, 10, (scrapes, len(members)))
    values[:, ::2] = values[:, ::2].cumsum(axis=0)
    labels = [
        {
            "__name__": f"node_metric_{n % 50}" + ("" if place % 2 else "_total"),
            "cluster": "eu-west",
            "instance": f"10.0.{n // 5000}.{n // 50 % 100}:9100",
            "job": "node",
        }
        for place, n in enumerate(members)
    ]
    samples = [
        (each, [(begin + scrape * SCRAPE_MS, value)])
        for scrape, row in enumerate(values.tolist())
        for each, value in zip(labels, row, strict=True)
    ]
    encode = VERSIONS[version][1]
    return [wire.compressed(encode(samples[i : i + batch])) for i in range(0, len(samples), batch)]


def cpu_seconds(client: httpx.Client) -> float:
    families = text_string_to_metric_families(client.get("/metrics").text)
    return next(f.samples[0].value for f in families if f.name == "process_cpu_seconds")


def measure(*, series: int, scrapes: int, batch: int, shards: int, version: int, step: str) -> str:
    prepared = [
        batches(range(shard, series, shards), scrapes=scrapes, batch=batch, version=version)
        for shard in range(shards)
    ]
    headers = {"content-type": VERSIONS[version][0], "content-encoding": "snappy"}
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as (client, _):
        client.put(URL, json={"step": step, "profile": "cloud"}).raise_for_status()

        def send(bodies: list[bytes]) -> int:
            answers = (client.post(f"{URL}/write", content=b, headers=headers) for b in bodies)
            name = "X-Prometheus-Remote-Write-Samples-Written"
            return sum(int(answer.raise_for_status().headers[name]) for answer in answers)

        cpu, began = cpu_seconds(client), time.perf_counter()
        with ThreadPoolExecutor(shards) as pool:
            written = sum(pool.map(send, prepared))
        seconds, cpu = time.perf_counter() - began, cpu_seconds(client) - cpu
    return (
        f"{written:,} of {series * scrapes:,} samples: {written / seconds:,.0f} a second, "
        f"{written / cpu:,.0f} a second of the server's CPU time"
    )


def main(series: int = 10_000, scrapes: int = 40, shards: int = 2, step: str = "1m") -> None:
    for batch, version in itertools.product(BATCH_SIZES, VERSIONS):
        result = measure(
            series=series, scrapes=scrapes, batch=batch, shards=shards, version=version, step=step
        )
        print(f"{version}.0, {batch:,} samples a batch: {result}", flush=True)


if __name__ == "__main__":
    typer.run(main)
