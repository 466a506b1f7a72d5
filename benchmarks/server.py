"""Start Aftercast's own processes, for tests and benchmarks that need a real server."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.tiny_models import save_tiny_bolt

Process = subprocess.Popen[bytes]

AFTERCAST = str(Path(sys.executable).with_name("aftercast"))


class Server(NamedTuple):
    client: httpx.Client
    process: Process


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for[T](
    condition: Callable[[], T | None], what: str, seconds: float = 180, longest_pause: float = 0.25
) -> T:
    """The first true value of `condition`."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(pause := min(1.2 * pause, longest_pause))
    return found


def tiny_backbone(folder: Path) -> dict[str, str]:
    """The settings for a small random checkpoint, so that a run tries the service and no model."""
    return {
        "AFTERCAST_BACKBONE": str(save_tiny_bolt(folder / "tiny-bolt")),
        "AFTERCAST_CACHE_DIR": str(folder / "cache"),
        "AFTERCAST_THREADS": "1",
    }


def environment_for(folder: Path, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """The caller's own AFTERCAST_* settings are left out, since they may name a real database."""
    inherited = {name: text for name, text in os.environ.items() if "AFTERCAST_" not in name}
    return inherited | {"AFTERCAST_DATA_DIR": str(folder / "data"), **(given or {})}


@contextlib.contextmanager
def started(
    arguments: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
) -> Iterator[Process]:
    """Run an `aftercast` command with its state in `folder/data`, and its log in `folder/log`."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(
            [AFTERCAST, *arguments],
            env=environment_for(folder, environment),
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        process.wait()


@contextlib.contextmanager
def serving(
    folder: Path,
    environment: Mapping[str, str] | None = None,
    *,
    arguments: Sequence[str] = (),
    port: int | None = None,
) -> Iterator[Server]:
    """`aftercast serve`, once it is ready. The same folder again is a restart."""
    port = port or free_port()
    with (
        started(["serve", "--port", str(port), *arguments], folder, environment) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):

        def is_ready() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"The server ended:\n{(folder / 'log').read_text()[-4000:]}")
            try:
                return client.get("/readyz").is_success
            except httpx.TransportError:
                return False

        wait_for(is_ready, f"the server, whose log is {folder / 'log'}")
        yield Server(client, process)
