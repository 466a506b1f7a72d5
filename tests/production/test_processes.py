"""Jobs in real child processes, under a server's dispatcher."""

import json

import psutil
import pytest

from app.service import jobs
from app.service.core import Service
from app.settings import Settings
from app.store import jobs as job_store
from benchmarks import kills
from benchmarks.server import serving, wait_for
from tests.scenes import create
from workers.dispatch import dispatching


@pytest.fixture
def real_service(tiny, tmp_path):
    named = {name.removeprefix("AFTERCAST_").lower(): value for name, value in tiny.items()}
    service = Service(
        Settings(data_dir=tmp_path / "data", database_url=None, redis_url=None, **named)
    )
    service.database.migrate()
    create(service)
    yield service
    service.close()


def row_of(service, job):
    with service.database.read() as connection:
        return job_store.get(connection, job)


def job_processes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            found += [child] * ("workers.child" in child.cmdline())
        except psutil.NoSuchProcess:
            continue
    return found


def test_when_a_jobs_process_dies_then_the_job_resumes_in_another(real_service, monkeypatch):
    monkeypatch.setattr("workers.dispatch.SILENCE_SECONDS", 3600)
    job = jobs.request_fit(real_service, "c")["id"]
    with dispatching(real_service):
        wait_for(job_processes, "a child")[0].kill()
        wait_for(lambda: row_of(real_service, job).finished, "the job")
    assert (row_of(real_service, job).status, row_of(real_service, job).attempts) == (
        "succeeded",
        2,
    )
    assert not job_processes()


def test_when_a_stuck_job_is_cancelled_then_its_process_ends(real_service, monkeypatch):
    monkeypatch.setattr("workers.runner.HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr("workers.child.GRACE_SECONDS", 0.05)
    job = jobs.request_fit(real_service, "c")["id"]
    with dispatching(real_service):
        [child] = wait_for(job_processes, "a child")
        child.suspend()
        jobs.cancel(real_service, job)
        wait_for(lambda: not child.is_running(), "the child's end")
    assert row_of(real_service, job).status == "cancelled"


def test_when_the_server_is_stopped_then_its_job_is_back_in_the_queue(real_service, tiny, tmp_path):
    with serving(tmp_path, tiny) as (client, process):
        job = client.post("/v1/collections/c/fit", json={}).json()["id"]
        [child] = wait_for(lambda: job_processes(process.pid), "a child")
        child.suspend()
    assert (row_of(real_service, job).status, row_of(real_service, job).attempts) == ("queued", 0)
    assert (process.returncode, child.is_running()) == (0, False)


def test_when_a_killed_server_left_a_job_running_then_the_next_takes_it_at_once(
    real_service, monkeypatch
):
    monkeypatch.setattr("workers.dispatch.SILENCE_SECONDS", 3600)
    job = jobs.request_fit(real_service, "c")["id"]
    with real_service.database.write() as connection:
        job_store.claim(connection, job)
    with dispatching(real_service):
        wait_for(lambda: row_of(real_service, job).attempts == 2, "the second attempt")
        assert row_of(real_service, job).status == "running"


def test_when_processes_are_killed_then_no_reading_is_lost_or_counted_twice(
    database, tiny, tmp_path, request
):
    environment, postgres = dict(tiny), None
    if database:
        postgres = request.getfixturevalue("postgres")
        environment["AFTERCAST_DATABASE_URL"] = database
        environment["AFTERCAST_REDIS_URL"] = request.getfixturevalue("redis").url
    stack = kills.Stack(tmp_path, environment, postgres)
    with stack.running():
        trial = kills.Trial(stack, seed=0)
        trial.kill_during("backfill", "job process" if database else "server")
        trial.kill_during("ingest", "postgres" if database else "server")
        report = trial.audit()
    assert not any(report["faults"].values()), json.dumps(report)
    assert (trial.kills.total(), report["windows"]) == (2, kills.WINDOWS_A_HISTORY)
