"""Backtests and studies as jobs."""

import pytest

from app.service import jobs
from tests.backtests import instant_models, readings  # noqa: F401
from tests.scenes import run_jobs, wave
from workers.child import Child
from workers.runner import run_next


@pytest.fixture
def file(service, tmp_path):
    path = service.settings.datasets["set"] = tmp_path / "r.csv"
    readings({"a": wave(150)}).to_csv(path, index=False)
    return path


def test_when_a_backtests_process_is_killed_then_its_copy_of_the_readings_is_gone(
    service, file, tmp_path, monkeypatch
):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    jobs.request_evaluation(service, "backtest", {"dataset": "set", "horizon": 4})
    child, seen = Child(), []

    def kill_once_stored(_):
        if not seen and (stores := list(folder.rglob("*-wal"))):
            seen.extend(stores)
            child._running[0].kill()

    monkeypatch.setattr("workers.child.POLL_SECONDS", 0.005)
    run_next(service, lambda service, job, _: child.perform(service, job, kill_once_stored))
    child.close()
    assert seen
    assert not list(folder.glob("tmp*"))


@pytest.fixture
def finished(service, client, file):
    def run(kind, **fields):
        queued = client.post("/v1/jobs", json={"kind": kind, "dataset": "set", **fields})
        run_jobs(service)
        return client.get(queued.headers["Location"]).json()

    return run


@pytest.mark.usefixtures("instant_models")
def test_when_a_jobs_test_is_short_then_its_horizon_is_too_and_advice_names_its_fields(finished):
    result = finished("backtest")["result"]
    assert result["settings"]["horizon"] == 7
    assert "an earlier test_start" in " ".join(result["notes"])
    assert finished("backtest", horizon=64)["error"].endswith("test_start, or horizon 7 or less.")


def test_when_a_file_needs_a_readers_option_then_the_job_points_to_the_command(finished, file):
    readings({"a": [1]}).to_csv(file, index=False)
    assert finished("backtest")["error"].endswith("use `aftercast backtest`.")


def test_when_a_studys_data_set_is_a_file_then_the_error_says_so(finished):
    assert "is a file, and a study needs a folder" in finished("study", study="race")["error"]
