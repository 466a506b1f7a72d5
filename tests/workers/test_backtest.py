from dataclasses import replace

import numpy as np
import pytest

from app.correction.intervals import gain_interval
from app.correction.quantiles import MEDIAN
from app.errors import InvalidInput
from app.formats.dataset import Dataset, SeriesReadings
from app.service.spec import parse_spec
from app.timeline import DAY, utc_offset
from tests.backtests import PLAN, dataset, instant_models, run  # noqa: F401
from tests.scenes import HORIZON, START, STEP, wave
from workers import stored_examples
from workers.backtest.advice import frozen_advice
from workers.backtest.stream import Stream
from workers.backtest.summary import summarise
from workers.fit import TRAINERS

pytestmark = pytest.mark.usefixtures("instant_models")


def test_when_a_file_is_replayed_then_each_window_is_scored_against_its_own_future():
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


def test_when_the_future_changes_then_no_earlier_forecast_does():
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


def test_when_people_are_moved_then_each_keeps_their_own_summer_time():
    hours = 3_600_000 * np.arange(240)
    autumn, summer = 1_761_000_000_000 + hours, 1_784_000_000_000 + hours
    people = [SeriesReadings(name, t, np.ones(240)) for name, t in [("a", autumn), ("b", summer)]]
    stream = Stream(Dataset("long", 3600, None, "cgm", people, {}), None, timezone="Europe/Berlin")
    [[first, moved]] = stream.until(np.inf)
    assert first.timezone is None
    assert {utc_offset("Europe/Berlin", t // 1000) for t in moved.times.tolist()} == {3600, 7200}
    assert {utc_offset(moved.timezone, t // 1000) for t in moved.times.tolist()} == {7200}


def test_when_half_is_the_test_then_windows_start_all_over_the_second_half():
    result = run(dataset(wave(600)), replace(PLAN, test_share=0.5))
    origins = (result.starts - START) // STEP
    assert 300 <= origins.min() < 350
    assert origins.max() > 550


def test_when_nothing_follows_the_test_start_then_the_error_names_the_options():
    with pytest.raises(InvalidInput, match=r"horizon of 6, not 8.*--test-start, or --horizon 3 "):
        run(dataset(wave(100)), replace(PLAN, test_start=START + 93 * STEP))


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
    half_width = 2.093 * per_series.std(ddof=1) / np.sqrt(20)  # Student's t
    wanted = 1 - per_series.mean() + np.array([-half_width, half_width])
    for interval in intervals:
        assert interval == pytest.approx(wanted, abs=0.005)


def test_when_there_are_few_groups_then_the_interval_still_holds_the_true_gain():
    random = np.random.default_rng(0)
    intervals = [
        gain_interval(losses=random.normal(1, 0.1, 4), reference=np.ones(4), groups=np.arange(4))
        for _ in range(200)
    ]
    assert np.mean([low < 0 < high for low, high in intervals]) > 0.9


def test_when_one_series_is_always_missed_then_its_band_has_a_wide_interval():
    result = run(dataset(*(wave(300) + shift for shift in range(10))), replace(PLAN, windows=999))
    result.truth[:] = result.quantiles("frozen")[:, MEDIAN]
    is_missed = np.array(result.series) == result.series[0]
    result.truth[is_missed] += 1000
    frozen = summarise(result)["methods"]["frozen"]
    assert frozen["coverage98"] == pytest.approx(1 - is_missed.mean())
    assert frozen["coverage98_interval"] == pytest.approx((0.66, 1), abs=0.06)


def test_when_a_correction_clearly_gains_then_the_verdict_gives_its_size_and_interval():
    summary = summarise(run(dataset(wave(900))))
    found = summary["comparisons"]["frozen"]["crps"]
    assert found["gain"] == pytest.approx(summary["methods"]["auto"]["gain"])
    low, high = found["gain_interval"]
    assert summary["verdict"]["answer"] == "better"
    assert summary["verdict"]["sentence"].startswith(
        f"Yes: Aftercast's error (CRPS) was {found['gain']:.1%} lower than that of the frozen "
        f"model (95% interval {low:.1%} to {high:.1%})"
    )


def test_when_the_test_is_short_then_even_a_large_gain_is_not_called_a_yes():
    summary = summarise(run(dataset(wave(600)), replace(PLAN, test_start=START + 585 * STEP)))
    assert summary["methods"]["auto"]["gain"] > 0.5
    assert summary["verdict"]["answer"] == "unclear"
    assert "too short to rule out chance" in summary["verdict"]["sentence"]


def test_when_the_test_is_too_short_for_an_interval_then_the_advised_horizon_gives_one():
    data, plan = dataset(wave(600)), replace(PLAN, test_start=START + 575 * STEP)
    assert "or try --horizon 4." in summarise(run(data, plan))["notes"][0]
    assert summarise(run(data, replace(plan, horizon=4)))["methods"]["auto"]["gain_interval"]


@pytest.mark.parametrize(
    ("readings", "trials", "advice"),
    [
        (288, None, "try --horizon 14."),
        (900, {}, "--horizon 55."),
        (150, None, "more series."),
        (2000, {"blend": {}}, ""),
    ],
)
def test_when_nothing_was_corrected_then_only_a_short_history_is_blamed(readings, trials, advice):
    fitted = None if trials is None else {"trials": trials}
    notes = frozen_advice(fitted, parse_spec({"step": STEP}), readings)
    assert [note.endswith(advice) for note in notes] == [True] * bool(advice)


def test_when_the_history_is_too_short_then_the_verdict_says_so_and_the_advice_works(monkeypatch):
    monkeypatch.setattr("workers.fit.TRAINERS", {"blend": TRAINERS["blend"]})
    data, plan = dataset(wave(260)), replace(PLAN, context=512, test_start=START + 190 * STEP)
    summary = summarise(run(data, replace(plan, horizon=64)))
    assert summary["verdict"]["answer"] == "unchanged"
    assert "too short to learn" in summary["verdict"]["sentence"]
    assert any("try --horizon 8." in note for note in summary["notes"])
    assert run(data, replace(plan, horizon=8)).choice != "frozen"


def test_when_frozen_serves_and_a_baseline_is_better_then_the_verdict_says_so(monkeypatch):
    monkeypatch.setattr(stored_examples, "ENOUGH_EXAMPLES", 0)
    summary = summarise(run(dataset(wave(500)), replace(PLAN, context=512)))
    assert "repeating the last day or week had a clearly lower" in summary["verdict"]["sentence"]


def test_when_a_constant_series_has_a_rounding_error_then_it_is_left_out_of_gains():
    constant = np.full(500, 11703.99824)
    assert constant.std() > 0
    result = run(dataset(wave(500), constant))
    assert set(result.scales[np.array(result.series) == "s1"]) == {0}


def test_when_servers_do_not_overlap_in_time_then_the_notes_say_what_was_not_tested():
    notes = " ".join(run(dataset(wave(200), wave(200), days_apart=10)).notes)
    assert "Only 1 of the 2 series were tested, and 1 ended before" in notes
    assert "1 of the tested series began after the test did" in notes


def test_when_the_values_never_change_then_the_verdict_says_so_and_asks_for_no_more():
    summary = summarise(run(dataset(np.full(500, 5.0))))
    assert summary["verdict"]["sentence"].startswith("No gain here: the values never change")
    assert "more history" not in " ".join(summary["notes"])
