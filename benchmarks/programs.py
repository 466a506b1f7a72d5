"""A PostgreSQL and a Redis of one's own, on free ports, that can be stopped and started again."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import redis

from benchmarks.server import Process, free_port, wait_for

PROGRAMS = ("initdb", "postgres", "redis-server")
# PostgreSQL refuses to run as root.
UNPRIVILEGED: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}


@dataclass
class Program:
    command: list[str]
    url: str
    folder: Path
    connect: Callable[[], object]
    process: Process | None = None

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=log, stderr=log, **UNPRIVILEGED
            )
        wait_for(self._answers, self.command[0])

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def _answers(self) -> bool:
        if self.process and self.process.poll() is not None:
            raise RuntimeError(f"{self.command[0]} ended:\n{(self.folder / 'log').read_text()}")
        try:
            self.connect()
        except psycopg.OperationalError, redis.RedisError:
            return False
        return True


@contextlib.contextmanager
def _own_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="aftercast-") as folder:
        if UNPRIVILEGED:
            shutil.chown(folder, **UNPRIVILEGED)
        yield Path(folder)


@contextlib.contextmanager
def _running(program: Program) -> Iterator[Program]:
    try:
        program.start()
        yield program
    finally:
        program.stop()


@contextlib.contextmanager
def own_postgres(*settings: str) -> Iterator[Program]:
    """`settings` are such as `fsync=off`. SIGQUIT stops it as a crash would."""
    port = free_port()
    url = f"postgresql://aftercast@127.0.0.1:{port}/postgres"
    with _own_folder() as folder:
        create = ["initdb", "-D", "data", "-U", "aftercast", "-E", "UTF8", "--locale=C.UTF-8", "-N"]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **UNPRIVILEGED)
        command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        command += [f"--{setting}" for setting in settings]
        with _running(Program(command, url, folder, lambda: execute(url, "SELECT"))) as program:
            yield program


@contextlib.contextmanager
def own_redis() -> Iterator[Program]:
    """It keeps nothing when it stops."""
    port = free_port()
    url = f"redis://127.0.0.1:{port}/0"
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        _own_folder() as folder,
        redis.Redis.from_url(url) as client,
        _running(Program(command, url, folder, client.ping)) as program,
    ):
        yield program


def execute(url: str, statement: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement.encode())


_NUMBERS = itertools.count()


def new_database(postgres: Program, options: str = "") -> str:
    """The URL of an empty database."""
    name = f"store{next(_NUMBERS)}"
    execute(postgres.url, f"CREATE DATABASE {name} {options}")
    return f"{postgres.url.rpartition('/')[0]}/{name}"
