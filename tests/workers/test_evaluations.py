"""Backtests and studies as jobs."""

import pytest

from app.service import jobs
from tests.backtests import instant_models, readings  # noqa: F401
from tests.scenes import wave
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
