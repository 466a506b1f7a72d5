"""The queue of record, with the work done in this process."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from app.errors import InvalidInput, Unavailable
from app.service import growth, jobs
from app.store import jobs as job_store
from tests.scenes import create, run_jobs, send, stepped, wave
from workers import dispatch, runner, tasks
from workers.tasks import TASKS


@pytest.fixture
def job(service):
    create(service)
    return jobs.request_fit(service, "c")["id"]


def claim(service, job):
    with service.database.write() as connection:
        return job_store.claim(connection, job)


def report(service, row, **columns):
    with service.database.write() as connection:
        return job_store.report(connection, row, **columns)


def status(service, job):
    return jobs.get(service, job)["status"]


def at_once(action, replicas):
    barrier = threading.Barrier(len(replicas))

    def released(replica):
        barrier.wait()
        return action(replica)

    with ThreadPoolExecutor(len(replicas)) as pool:
        return list(pool.map(released, replicas))


def test_when_workers_race_for_a_job_then_one_gets_it(open_service, job):
    claims = at_once(lambda replica: claim(replica, job), [open_service() for _ in range(4)])
    assert sum(row is not None for row in claims) == 1


def test_when_replicas_all_see_that_a_job_is_due_then_it_is_queued_once(open_service, monkeypatch):
    monkeypatch.setattr(growth, "QUIET_SECONDS", 0)
    replicas = [open_service() for _ in range(4)]
    create(replicas[0])
    send(replicas[0], stepped("a", wave(100)))
    with replicas[0].reading("c") as (_, collection):
        pass
    at_once(lambda replica: growth.request_due_job(replica, collection), replicas)
    assert [job["kind"] for job in jobs.newest(replicas[0], limit=9)] == ["backfill"]


def test_when_a_collection_has_a_running_job_then_only_others_jobs_can_start(service, job):
    claim(service, job)
    create(service, "other")
    second, other = (jobs.request_fit(service, name)["id"] for name in ("c", "other"))
    assert [row.id for row in job_store.startable(dispatch.Watch(service).active_jobs())] == [other]
    assert claim(service, second) is None


def test_when_a_worker_falls_silent_then_its_job_moves_on_and_it_can_write_no_more(
    service, job, monkeypatch
):
    silent, watch = claim(service, job), dispatch.Watch(service)
    watch.active_jobs()
    assert status(service, job) == "running"
    monkeypatch.setattr(dispatch, "SILENCE_SECONDS", 1e-9)
    report(service, silent, progress=0.5)
    watch.active_jobs()
    assert status(service, job) == "running"
    watch.active_jobs()
    assert status(service, job) == "queued"
    successor = claim(service, job)
    assert not report(service, silent, status="succeeded")
    assert report(service, successor, status="succeeded")


def test_when_a_job_keeps_killing_its_worker_then_it_fails_and_says_so(service, job, monkeypatch):
    monkeypatch.setattr(dispatch, "SILENCE_SECONDS", 0)
    for _ in range(job_store.MAX_ATTEMPTS):
        assert claim(service, job)
        dispatch.Watch(service).active_jobs()
    assert status(service, job) == "failed"
    assert "5 times. Its worker died" in jobs.get(service, job)["error"]


def test_when_a_job_is_handed_back_then_no_attempt_is_spent(service, job):
    for _ in range(job_store.MAX_ATTEMPTS + 1):
        assert runner.run_job(service, job, lambda _, row, __: job_store.handed_back(row))
    assert claim(service, job).attempts == 1


def test_when_a_fault_passes_then_the_job_is_tried_again(service, job, monkeypatch):
    faults = [Unavailable("not now")] * 2

    def task(*_):
        if faults:
            raise faults.pop()
        return {"done": True}

    monkeypatch.setitem(TASKS, "fit", task)
    run_jobs(service)
    assert jobs.get(service, job)["result"] == {"done": True}


def test_when_a_task_breaks_then_neither_the_job_nor_the_log_repeats_its_message(
    service, job, monkeypatch, caplog
):
    monkeypatch.setitem(TASKS, "fit", lambda _, row, __: float(row.collection * 9))
    run_jobs(service)
    assert "ValueError" in jobs.get(service, job)["error"]
    assert "ccccccccc" not in jobs.get(service, job)["error"] + caplog.text


def test_when_a_fit_waits_behind_a_study_then_the_study_gives_way_and_resumes(
    open_service, tmp_path, monkeypatch
):
    service, events = open_service(datasets={"public": tmp_path}), []
    create(service)

    def run_study(*_, progress, **__):
        for cell in range(3):
            if cell not in events:
                events.append(cell)
                if cell == 0:
                    jobs.request_fit(service, "c")
            progress((cell + 1) / 3)
        return {}

    monkeypatch.setitem(sys.modules, "workers.studies.run", SimpleNamespace(run_study=run_study))
    monkeypatch.setitem(TASKS, "fit", lambda *_: events.append("fit"))
    monkeypatch.setattr(tasks, "TURN_SECONDS", 0)
    options = {"dataset": "public", "study": "race", "profile": "smoke"}
    study = jobs.request_evaluation(service, "study", options)["id"]
    run_jobs(service)
    assert (events, status(service, study)) == ([0, "fit", 1, 2], "succeeded")


def test_when_a_backtest_names_a_backbone_that_is_not_allowed_then_no_job_is_queued(
    open_service, tmp_path
):
    service = open_service(datasets={"public": tmp_path})
    with pytest.raises(InvalidInput, match="not one of those allowed"):
        jobs.request_evaluation(service, "backtest", {"dataset": "public", "backbone": "typo"})
