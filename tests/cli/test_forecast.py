"""`aftercast forecast`."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from aftercast.cli.forecast import forecast
from app.errors import InvalidInput
from app.timeline import DAY
from tests.backtests import instant_models, invoke, readings, stamps  # noqa: F401
from tests.fakes import LastValue
from tests.scenes import HORIZON, START, STEP, wave

pytestmark = pytest.mark.usefixtures("instant_models")


@pytest.fixture
def saved(tmp_path):
    def save(records, step=STEP):
        readings(records, step).to_csv(tmp_path / "r.csv", index=False)
        return tmp_path / "r.csv"

    return save


def test_when_there_is_history_to_learn_from_then_the_forecast_is_corrected(saved):
    values = wave(500 + HORIZON)
    done = invoke(forecast, saved({"=a": values[:500]}), "--horizon", HORIZON)
    table = pd.read_csv(io.StringIO(done.stdout), parse_dates=["time"])
    assert table["time"].tolist() == stamps(range(500, 500 + HORIZON)).tz_localize("UTC").tolist()
    assert table["frozen_point"].tolist() == pytest.approx([values[499]] * HORIZON, abs=1e-4)
    assert np.abs(table["point"] - values[500:]).max() < 0.25
    assert (table["q0.1"] < table["point"]).all()
    assert set(table["series"]) == {"'=a"}
    assert set(table["status"]) == {"stale"}
    assert f"1 corrected by {table['method'][0]}" in done.stderr
    assert "frozen" not in done.stderr


@pytest.mark.parametrize("step", [DAY, 7 * DAY])
def test_when_the_file_is_short_then_the_forecast_is_frozen_and_says_so(saved, tmp_path, step):
    file, out = saved({"007": wave(10), "b": wave(20)}, step), tmp_path / "out.parquet"
    done = invoke(forecast, file, "--horizon", 2, "--quantile", 0.25, "--out", out)
    table = pd.read_parquet(out)
    assert done.stdout == ""
    assert "All are frozen, not corrected: the history is too short" in done.stderr
    assert table["series"].tolist() == ["007", "007", "b", "b"]
    assert table["time"].tolist() == stamps([10, 11, 20, 21], step).tz_localize("UTC").tolist()
    assert table["status"].tolist() == ["warming_up"] * 2 + ["stale"] * 2
    assert set(table["method"]) == {"frozen"}
    assert "q0.25" in table


def test_when_a_series_is_a_counter_then_its_rate_is_forecast_and_a_lone_total_is_named(tmp_path):
    def counter(name, count):
        values = [[START + 60 * i, str(120 * i)] for i in range(count)]
        return {"metric": {"__name__": name}, "values": values}

    data = {"resultType": "matrix", "result": [counter("a_total", 50), counter("b_total", 1)]}
    (tmp_path / "q.json").write_text(json.dumps({"status": "success", "data": data}))
    done = invoke(forecast, tmp_path / "q.json", "--horizon", 3)
    assert pd.read_csv(io.StringIO(done.stdout))["point"].tolist() == [2, 2, 2]
    assert "rate per second" in done.stderr
    assert "1 left out. Series 'b_total'" in done.stderr


@pytest.mark.parametrize(
    ("option", "value"), [("--out", "r.csv"), ("--method", "best"), ("--quantile", "90")]
)
def test_when_an_option_is_wrong_then_it_is_named(saved, tmp_path, monkeypatch, option, value):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match=option):
        invoke(forecast, saved({"a": wave(10)}), option, value)


def test_when_a_guessed_profile_stops_the_median_at_zero_then_a_remark_gives_the_way_out(
    saved, monkeypatch
):
    level = LastValue.forecast
    monkeypatch.setattr(LastValue, "forecast", lambda *given: level(*given) - np.arange(given[2]))
    file = saved({"falling": np.arange(40, 2, -1), "idle": np.zeros(38)})
    done = invoke(forecast, file, "--horizon", 6)
    assert pd.read_csv(io.StringIO(done.stdout))["point"][:6].tolist() == [3, 2, 1, 0, 0, 0]
    assert "For 1 series the median stops at 0" in done.stderr
    assert "--profile generic" in done.stderr
    assert "stops at 0" not in invoke(forecast, file, "--horizon", 2).stderr
    done = invoke(forecast, file, "--horizon", 6, "--profile", "generic")
    assert pd.read_csv(io.StringIO(done.stdout))["point"][5] == -2
    assert "stops at 0" not in done.stderr


def test_when_the_values_never_change_then_the_history_is_not_blamed(saved):
    remarks = invoke(forecast, saved({"a": np.full(300, 5.0)})).stderr
    assert "not corrected: the values never change" in remarks
    assert "history" not in remarks
