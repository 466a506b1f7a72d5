"""Kill processes at random moments of ingest, backfill and fit, then audit the store.

python -m benchmarks.kills --database sqlite --kills 100
"""

import contextlib
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import psutil
import typer
from sqlalchemy import func, select

from app.store import jobs, tables
from app.store.database import Database
from benchmarks import ledger
from benchmarks.ledger import COLLECTION
from benchmarks.programs import Program, own_postgres, own_redis
from benchmarks.server import free_port, serving, started, tiny_backbone, wait_for
from workers.fit import BACKFILL_SHARE

# The longest wait, in seconds, between seeing a stage begin and the kill.
STAGES = {"ingest": 0.5, "backfill": 0.04, "fit": 4.0}
# Each fifth of the kills aims at one stage. Uploads go on throughout.
AIMS = ("ingest", "ingest", "backfill", "backfill", "fit")
# Long enough for a backfill to be killed in, and few enough to stay within its budget.
WINDOWS_A_HISTORY, MOST_HISTORIES = 2000, 6
PATIENCE_SECONDS = 900


class Stack:
    """A server on SQLite; or a server and an RQ worker, given their PostgreSQL."""

    def __init__(self, folder: Path, environment: dict[str, str], postgres: Program | None) -> None:
        self._folder, self._environment, self._postgres = folder, environment, postgres
        self._port = free_port()
        self._server_life, self._worker_life = contextlib.ExitStack(), contextlib.ExitStack()
        url = postgres.url if postgres else f"sqlite:///{folder / 'data' / 'aftercast.db'}"
        self.database = Database(url)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with self._server_life, self._worker_life, contextlib.closing(self.database):
            self._start_server()
            if self._postgres:
                self._start_worker()
            yield

    def victims(self, stage: str) -> list[str]:
        if not self._postgres:
            return ["server"] if stage == "ingest" else ["server", "job process"]
        return (
            ["server", "postgres"] if stage == "ingest" else ["worker", "job process", "postgres"]
        )

    def kill(self, victim: str) -> bool:
        """False if there was no such process."""
        if victim == "postgres" and self._postgres:
            self._postgres.stop(signal.SIGQUIT)  # at once, with recovery from its log to follow
            self._postgres.start()
        elif victim == "job process":
            parent = self._worker if self._postgres else self._server
            children = psutil.Process(parent.pid).children()
            for child in children:
                child.kill()
            return bool(children)
        else:
            (self._server if victim == "server" else self._worker).kill()
        return True

    def revive(self, victim: str) -> None:
        if victim == "server":
            self._start_server()
        elif victim == "worker":
            self._start_worker()

    def stage(self) -> str:
        """What the job in progress is doing, by the store."""
        unfinished = select(func.count()).where(tables.series.c.filling_slot.is_not(None))
        with self.database.read() as connection:
            running = [job for job in jobs.active(connection) if job.status == "running"]
            if running and connection.scalar(unfinished):
                return "backfill"
        is_fitting = any(job.kind == "fit" and job.progress >= BACKFILL_SHARE for job in running)
        return "fit" if is_fitting else "ingest"

    def collection(self) -> Any:
        with self.database.read() as connection:
            return connection.execute(select(tables.collections)).one()

    def every_job(self) -> Sequence[jobs.JobRow]:
        with self.database.read() as connection:
            return jobs.newest(connection, limit=jobs.KEPT)

    def keep_busy(self) -> Sequence[jobs.JobRow]:
        """The active jobs. With none, a fit is asked for."""
        with self.database.read() as connection:
            active = jobs.active(connection)
        if not active:
            self.post("/fit", {})
        return active

    def post(self, path: str, body: object) -> Any:
        def accepted() -> Any:
            answer = self.client.post(COLLECTION + path, json=body)
            return answer.status_code != 503 and answer.raise_for_status().json()

        return wait_for(accepted, path)

    def _start_server(self) -> None:
        self._server_life.close()
        life = serving(self._folder, self._environment, port=self._port)
        self.client, self._server = self._server_life.enter_context(life)

    def _start_worker(self) -> None:
        self._worker_life.close()
        life = started(["worker"], self._folder, self._environment)
        self._worker = self._worker_life.enter_context(life)


class Trial:
    def __init__(self, stack: Stack, seed: int) -> None:
        self._stack, self._random = stack, random.Random(seed)
        stack.client.put(COLLECTION, json=ledger.SETTINGS).raise_for_status()
        url = str(stack.client.base_url)
        self._uploaders = [ledger.Uploader(f"uploader-{number}", url) for number in range(2)]
        self._histories = 0
        self.kills: Counter[str] = Counter()
        for uploader in self._uploaders:
            uploader.start()

    def kill_during(self, stage: str, victim: str | None = None) -> None:
        stack = self._stack
        self._reach(stage)
        for uploader in self._uploaders:
            uploader.pause = 0
        time.sleep(self._random.uniform(0, STAGES[stage]))
        # It is counted under the stage that it fell in, which may not be the one aimed at.
        found = stage if stage == "ingest" else stack.stage()
        victim = victim or self._random.choice(stack.victims(found))
        self.kills[f"{found}: {victim}"] += stack.kill(victim)
        for uploader in self._uploaders:
            uploader.pause = 1
        stack.revive(victim)

    def _reach(self, stage: str) -> None:
        stack = self._stack
        if stage == "ingest":
            sent = self._uploaders[0].acknowledged
            wait_for(lambda: self._uploaders[0].acknowledged > sent, "an upload")
            return
        windows, since = stack.collection().windows_admitted, time.time()
        is_all_in = windows == self._histories * WINDOWS_A_HISTORY
        if is_all_in and self._histories == MOST_HISTORIES:
            stage = "fit"
        if is_all_in and (stage == "backfill" or not self._histories):
            stack.post(
                "/readings", {"series": [ledger.history(self._histories, WINDOWS_A_HISTORY)]}
            )
            self._histories += 1

        def has_begun() -> bool:
            if stage == "backfill" and stack.collection().windows_admitted > windows:
                return True
            active = stack.keep_busy()
            # A job that has just lost its worker still shows the progress that it had made.
            is_alive = any(job.status == "running" and job.heartbeat > since + 1 for job in active)
            return stage == "fit" and is_alive and stack.stage() == "fit"

        wait_for(has_begun, stage, PATIENCE_SECONDS, longest_pause=STAGES[stage] / 2)

    def audit(self) -> dict[str, Any]:
        """Let a backfill take in every reading, then compare the store with what was sent."""
        stack = self._stack
        for uploader in self._uploaders:
            uploader.finish()

        def is_backfilled() -> bool:
            stack.keep_busy()
            row = stack.collection()
            return row.slots_backfilled == row.slots_written

        wait_for(is_backfilled, "the last backfill", PATIENCE_SECONDS)
        row, described = stack.collection(), stack.client.get(COLLECTION).json()
        windows = self._histories * WINDOWS_A_HISTORY
        readings = sum(uploader.acknowledged for uploader in self._uploaders)
        readings += windows + self._histories * (ledger.CONTEXT + ledger.HORIZON - 1)
        failures = [job.error for job in stack.every_job() if job.status == "failed"]
        return {
            "kills": dict(sorted(self.kills.items())),
            "readings": readings,
            "repeated_requests": sum(uploader.repeats for uploader in self._uploaders),
            "windows": windows,
            "jobs_resumed": sum(
                j.attempts > 1 and j.status == "succeeded" for j in stack.every_job()
            ),
            "jobs_out_of_attempts": sum("It was tried" in error for error in failures),
            "faults": {
                "wrong_slots": sum(each.wrong_slots(stack.client) for each in self._uploaders),
                "readings_miscounted": row.slots_written - readings,
                "windows_missing": windows - described["memory"]["windows"],
                "windows_miscounted": row.windows_admitted - windows,
                "wrong_windows": ledger.wrong_windows(stack.database),
                "bad_answers": [fault for each in self._uploaders for fault in each.faults],
                "failed_jobs": [error for error in failures if "It was tried" not in error],
            },
        }


def run(stack: Stack, aims: Sequence[str], kills: int, seed: int, minutes: float) -> dict[str, Any]:
    with stack.running():
        trial, deadline = Trial(stack, seed), time.monotonic() + 60 * minutes
        while (done := trial.kills.total()) < kills and time.monotonic() < deadline:
            trial.kill_during(aims[len(aims) * done // kills])
            print(f"{trial.kills.total()} of {kills} kills", file=sys.stderr)
        report, since = trial.audit(), time.time()
        print(f"Audited: {json.dumps(report)}. A last fit follows.", file=sys.stderr)

        def has_fitted() -> bool:
            ended = [job for job in stack.every_job() if job.kind == "fit" and job.result]
            stack.keep_busy()
            return any(job.finished > since and job.result["corrector"] for job in ended)

        wait_for(has_fitted, "a last fit", PATIENCE_SECONDS)
        return report


def main(
    database: Literal["sqlite", "postgresql"] = "sqlite",
    kills: int = 100,
    aim: Literal["ingest", "backfill", "fit"] | None = None,
    seed: int = 0,
    minutes: float = 120,
) -> None:
    """After `minutes` there are no more kills, and the report counts those that were made."""
    with contextlib.ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        environment, postgres = tiny_backbone(folder), None
        if database == "postgresql":
            postgres = held.enter_context(own_postgres())
            environment["AFTERCAST_DATABASE_URL"] = postgres.url
            environment["AFTERCAST_REDIS_URL"] = held.enter_context(own_redis()).url
        report = run(
            Stack(folder, environment, postgres), [aim] if aim else AIMS, kills, seed, minutes
        )
    print(json.dumps(report, indent=2))
    raise typer.Exit(any(report["faults"].values()))


if __name__ == "__main__":
    typer.run(main)
