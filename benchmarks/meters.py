"""Measure the processes that a benchmark started, and drive their HTTP."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import aiohttp
import httpx
import numpy as np
import orjson
import psutil

from benchmarks.server import wait_for


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or ended."""
    return sum(sum(process.cpu_times()[:4]) for process in family(pid))


@dataclass
class Cost:
    seconds: float = 0.0
    peak_mb: float = 0.0


@contextlib.contextmanager
def measured(pid: int) -> Iterator[Cost]:
    """The block's wall time, and the most memory that a process and its children held in it."""
    cost, done = Cost(), threading.Event()

    def sample() -> None:
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                held = sum(process.memory_info().rss for process in family(pid))
                cost.peak_mb = max(cost.peak_mb, held / 2**20)
            if done.wait(0.25):
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    began = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - began
        done.set()
        sampler.join()


def encoded(body: object) -> bytes:
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def post_all(url: str, bodies: Iterable[bytes], *, clients: int = 1) -> np.ndarray:
    """Each request's milliseconds. Any refusal is an error."""
    waiting, times = iter(bodies), []

    async def caller(session: aiohttp.ClientSession) -> None:
        for body in waiting:
            began = time.perf_counter()
            async with session.post(url, data=body, raise_for_status=True) as response:
                await response.read()
            times.append(1000 * (time.perf_counter() - began))

    async def callers() -> None:
        async with aiohttp.ClientSession(headers={"content-type": "application/json"}) as session:
            await asyncio.gather(*(caller(session) for _ in range(clients)))

    asyncio.run(callers())
    return np.array(times)


def is_busy(client: httpx.Client) -> bool:
    jobs = client.get("/v1/jobs").json()["jobs"]
    if failed := [job["error"] for job in jobs if job["status"] == "failed"]:
        raise RuntimeError(failed[0])
    return any(job["status"] in ("queued", "running") for job in jobs)


def wait_until_idle(client: httpx.Client) -> None:
    def is_idle() -> bool:
        time.sleep(0.2)
        return not is_busy(client)

    wait_for(is_idle, "jobs to end", seconds=1800)


def while_true(condition: Callable[[], bool], bodies: Iterator[bytes]) -> Iterator[bytes]:
    """Bodies at the pace of a light load, for as long as the condition holds."""
    while condition():
        for _ in range(10):
            time.sleep(0.02)
            yield next(bodies)
