"""Days, weeks and months keep to the calendar in forecasts and backtests."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from aftercast.cli.backtest import backtest
from aftercast.cli.forecast import forecast
from tests.backtests import instant_models, invoke  # noqa: F401

pytestmark = pytest.mark.usefixtures("instant_models")


@pytest.fixture
def saved(tmp_path):
    def save(times, season=12):
        values = np.arange(len(times)) % season
        pd.DataFrame({"ds": times, "y": values}).to_csv(tmp_path / "r.csv", index=False)
        return tmp_path / "r.csv"

    return save


def forecast_times(*arguments):
    return pd.read_csv(io.StringIO(invoke(forecast, *arguments).stdout))["time"].tolist()


@pytest.mark.parametrize("zone", ["UTC", "Europe/London", "Pacific/Auckland"])
@pytest.mark.parametrize(
    ("first", "frequency", "count"),
    [
        ("2015-02-01", "MS", 120),
        ("2015-03-01", "MS", 120),
        ("2015-02-28", "ME", 120),
        ("2025-06-01", "D", 140),
        ("2025-01-01", "D", 80),
        ("2024-07-01", "W-MON", 60),
        ("2025-06-02", "B", 100),
    ],
)
def test_when_steps_are_a_day_or_more_then_forecasts_name_the_next_local_dates(
    saved, zone, first, frequency, count
):
    times = pd.date_range(first, periods=count + 14, freq=frequency)
    printed = forecast_times(saved(times[:count]), "--horizon", 14, "--timezone", zone)
    assert printed == times[count:].strftime("%Y-%m-%d").tolist()


def test_when_daily_readings_keep_to_utc_then_so_do_their_forecasts(saved):
    days = pd.date_range("2024-01-01", periods=180, tz="UTC")
    [first] = forecast_times(saved(days), "--timezone", "Europe/Berlin", "--horizon", "1")
    assert pd.Timestamp(first) == days[-1] + pd.Timedelta(days=1)


def test_when_daily_readings_have_a_time_of_day_then_it_is_local(saved):
    file = saved(pd.date_range("2025-09-01 09:00", "2025-10-24 09:00"))
    printed = forecast_times(file, "--horizon", 2, "--timezone", "Europe/Berlin")
    assert printed == ["2025-10-25 09:00:00+0200", "2025-10-26 09:00:00+0100"]


@pytest.mark.parametrize(("frequency", "season"), [("MS", 12), ("ME", 12), ("W-MON", 52)])
def test_when_weeks_or_months_repeat_yearly_then_seasonal_naive_is_exact(
    saved, tmp_path, frequency, season
):
    times = pd.date_range("2015-02-01", periods=120, freq=frequency)
    file, export = saved(times, season), tmp_path / "windows.csv"
    done = invoke(backtest, file, "--json", "--export", export, "--timezone", "Europe/Berlin")
    methods = json.loads(done.stdout)["methods"]
    assert methods["seasonal naive"]["mae"] == 0 < methods["persistence"]["mae"]
    starts = pd.read_csv(export)["start"].tolist()
    assert starts == times[108:].strftime("%Y-%m-%d").tolist()[: len(starts)]
