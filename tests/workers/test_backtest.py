from dataclasses import replace

import numpy as np
import pytest

from app.correction.intervals import gain_interval
from app.errors import InvalidInput
from app.formats.dataset import Dataset, SeriesReadings
from app.timeline import DAY
from tests.scenes import CONTEXT, HORIZON, START, STEP, wave
from workers import fit
from workers.backtest.replay import Plan, backtest
from workers.backtest.stream import Stream
from workers.backtest.summary import summarise

PLAN = Plan(context=CONTEXT, horizon=HORIZON, windows=30)


@pytest.fixture
def run(open_service, service_settings, monkeypatch):
    monkeypatch.setattr(fit, "TRAINERS", {})
    return lambda data, plan=PLAN: backtest(data, plan, service_settings, lambda _: None)


def dataset(*records, profile="generic", days_apart=0):
    series = [
        SeriesReadings(f"s{i}", 1000 * (START + i * days_apart * DAY + STEP * np.arange(len(v))), v)
        for i, v in enumerate(records)
    ]
    return Dataset("long", STEP, None, profile, series, {})


def test_when_a_file_is_replayed_then_each_window_is_scored_against_its_own_future(run):
    values = wave(600)
    result = run(dataset(values))
    origins = (result.starts - START) // STEP
    assert origins.min() >= 0.89 * 600
    assert result.truth.tolist() == [values[at : at + HORIZON].tolist() for at in origins]
    methods = summarise(result)["methods"]
    wanted = np.mean([np.abs(values[at : at + HORIZON] - values[at - 1]).mean() for at in origins])
    assert methods["persistence"]["mae"] == pytest.approx(wanted)
    assert methods["seasonal naive"]["mae"] < 0.1
    assert methods["auto"]["gain"] > 0.5


def test_when_the_future_changes_then_no_earlier_forecast_does(run):
    values, change_at = wave(600), 570
    changed = np.concatenate([values[:change_at], 5 - 3 * values[change_at:]])
    one, other = run(dataset(values, values[::-1])), run(dataset(changed, values[::-1]))
    earlier = one.starts <= START + change_at * STEP
    assert 0 < earlier.sum() < len(earlier)
    for method, forecasts in one.forecasts.items():
        same = [
            (a.served == b.served).all()
            for a, b in zip(forecasts, other.forecasts[method], strict=True)
        ]
        assert np.array(same)[earlier].all(), method
        assert not all(same), method


def test_when_people_were_recorded_apart_then_all_are_tested_and_servers_are_not_moved():
    people = dataset(wave(3000), wave(3000), profile="cgm", days_apart=100)
    assert list(Stream(people, None).shifts.values()) == [0, -100 * DAY * 1000]
    assert not any(Stream(replace(people, profile="cloud"), None).shifts.values())


def test_when_nothing_follows_the_test_start_then_the_error_names_the_options(run):
    with pytest.raises(InvalidInput, match="--test-start"):
        run(dataset(wave(100)), replace(PLAN, test_start=START + 99 * STEP))


def test_when_windows_of_a_series_agree_then_they_do_not_narrow_the_interval():
    per_series = np.random.default_rng(0).normal(0.9, 0.1, 20)
    intervals = [
        gain_interval(
            losses=per_series.repeat(copies),
            reference=np.ones(20 * copies),
            groups=np.arange(20).repeat(copies),
        )
        for copies in (1, 50)
    ]
    half_width = 1.96 * per_series.std() / np.sqrt(20)
    wanted = 1 - per_series.mean() + np.array([-half_width, half_width])
    for interval in intervals:
        assert interval == pytest.approx(wanted, abs=0.005)
