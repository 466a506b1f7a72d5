"""A backtest against the user's own forecasts."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.errors import InvalidInput
from app.formats.options import ReadOptions
from app.formats.other_forecasts import read_other_forecasts
from app.formats.rows import ZONE_FROM_HEADING
from tests.backtests import PLAN, cross_validation, dataset, instant_models, run  # noqa: F401
from tests.scenes import HORIZON, START, STEP, wave
from workers.backtest import replay
from workers.backtest.export import export_windows
from workers.backtest.matching import match
from workers.backtest.summary import summarise

pytestmark = pytest.mark.usefixtures("instant_models")

RECORDS = {"s0": wave(500), "s1": wave(500, seed=1)}
DATA = dataset(*RECORDS.values())
CUTOFFS = np.arange(420, 490, 10)
TABLE = cross_validation(RECORDS, CUTOFFS, error=0.5)


@pytest.fixture
def matched(tmp_path):
    def read(table, *, data=DATA, column=None, options=None, start=None, most=100, **saving):
        table.to_csv(tmp_path / "cv.csv", **{"index": False} | saving)
        other = read_other_forecasts(tmp_path / "cv.csv", options or ReadOptions(), column)
        return match(data, other, horizon=None, test_start=start, most_windows=most)

    return read


def test_when_some_steps_are_forecast_then_everything_is_scored_on_just_those(matched):
    rival = matched(cross_validation(RECORDS, CUTOFFS, steps=[2, HORIZON], error=0.5))
    result = run(DATA, rival=rival)
    assert result.starts.tolist() == (START + STEP * (CUTOFFS + 1)).repeat(2).tolist()
    summary = summarise(result)
    assert summary["against"]["mae"] == pytest.approx(0.5)
    wanted = [abs(v[CUTOFFS + k] - v[CUTOFFS]) for v in RECORDS.values() for k in (2, HORIZON)]
    assert summary["methods"]["persistence"]["mae"] == pytest.approx(np.mean(wanted))
    assert [summary["verdict"][key] for key in ("answer", "against", "loss")] == [
        "better",
        "yours",
        "mae",
    ]


def test_when_cutoffs_differ_by_series_then_the_fit_sees_nothing_after_the_first_used(
    matched, monkeypatch
):
    late = cross_validation({"s1": RECORDS["s1"]}, [480])
    early = cross_validation({"s0": RECORDS["s0"]}, [100, 400, 450])
    seen, fit = [], replay.fit

    def spy(service, name, progress):
        seen.extend(len(replay.catalog.get_readings(service, name, s)["values"]) for s in RECORDS)
        return fit(service, name, progress)

    monkeypatch.setattr(replay, "fit", spy)
    run(DATA, rival=matched(pd.concat([late, early]), start=START + 200 * STEP))
    assert seen == [401, 401]


def test_when_theirs_is_better_then_the_verdict_is_no_and_is_on_their_own_quantiles(matched):
    table = cross_validation(RECORDS, CUTOFFS, error=0.01)
    table = table.assign(**{"Model-lo-80": table["y"] - 0.02, "Model-hi-80": table["y"] + 0.04})
    summary = summarise(result := run(DATA, rival=matched(table)))
    assert summary["verdict"]["sentence"].startswith("No: Aftercast's error (quantile loss) was")
    pinball = 2 * np.mean([0.1 * 0.02, 0.5 * 0.01, 0.1 * 0.04])
    wanted = np.mean([pinball / values.std() for values in RECORDS.values()])
    assert summary["comparisons"]["yours"]["quantile"]["other_loss"] == pytest.approx(wanted)
    assert summary["against"]["coverage80"] == 1
    exported = pd.read_csv(io.BytesIO(export_windows(result, "csv")))
    assert exported["yours_quantile"].tolist() == pytest.approx([pinball] * len(exported))
    own = (exported["auto_quantile"] / exported["scale"]).mean()
    assert summary["comparisons"]["yours"]["quantile"]["loss"] == pytest.approx(own)


def test_when_theirs_is_aftercasts_own_median_then_there_is_no_gain(matched):
    own = run(DATA, rival=matched(TABLE))
    medians = own.points["auto"][np.argsort(own.series, kind="stable")]
    summary = summarise(run(DATA, rival=matched(TABLE.assign(Model=medians.ravel()))))
    assert summary["comparisons"]["yours"]["mae"]["gain"] == pytest.approx(0, abs=1e-9)


def test_when_glucose_is_in_mmol_then_their_safety_scores_are_in_mg_dl(matched):
    records = {"s0": 7 + wave(500)}
    data = replace(dataset(*records.values(), profile="cgm"), unit="mmol/L")
    rival = matched(cross_validation(records, CUTOFFS, error=1), data=data)
    scores = summarise(run(data, PLAN, rival))["glucose"]["leads"]["30"]["yours"]
    assert scores["bias"] == pytest.approx(18.016, abs=1e-3)


@pytest.mark.parametrize(
    ("column", "level"),
    [
        ("Model-lo-95", 0.025),
        ("Model-hi-80.0", 0.9),
        ("Model-q-10", 0.1),
        ("Model_ql0.25", 0.25),
        ("0.9", 0.9),
        ("q0.05", 0.05),
        ("p90", 0.9),
    ],
)
def test_when_a_quantile_has_a_usual_name_then_its_level_is_read(matched, column, level):
    rival = matched(TABLE.assign(**{column: 7.0}))
    assert list(rival.quantiles) == [level]
    assert (rival.quantiles[level] == 7).all()


def test_when_there_are_several_models_then_the_named_one_has_only_its_own_bands(matched):
    table = TABLE.assign(**{"Other": 1.0, "Other-lo-80": 0.0, "Model-lo-90": 0.0})
    with pytest.raises(InvalidInput, match=r"'Model', 'Other'.*--against-column"):
        matched(table)
    rival = matched(table, column="other")
    assert (rival.point == 1).all()
    assert list(rival.quantiles) == [0.1]


@pytest.mark.parametrize(
    "saving",
    [
        {"index": True},
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"},
        {"sep": "\t", "lineterminator": "\r\n", "encoding": "utf-8-sig"},
    ],
)
def test_when_the_table_is_saved_another_way_then_it_reads_the_same(matched, saving):
    shuffled = TABLE.sample(frac=1, random_state=0)
    one, other = matched(TABLE, most=5), matched(shuffled, most=5, **saving)
    assert (one.series, one.moments.tolist()) == (other.series, other.moments.tolist())
    assert one.point.tolist() == other.point.tolist()


def test_when_the_readings_are_counters_then_their_forecasts_must_be_of_the_rate(matched):
    per_second = {"s0": 2 + RECORDS["s0"]}
    totals = {"s0": np.cumsum(STEP * per_second["s0"])}
    data = dataset(totals["s0"])
    data = replace(data, series=[replace(data.series[0], counter=True)])
    rival = matched(cross_validation(per_second, CUTOFFS, error=0.5), data=data)
    assert summarise(run(data, rival=rival))["against"]["mae"] == pytest.approx(0.5)
    with pytest.raises(InvalidInput, match="y differs"):
        matched(cross_validation(totals, CUTOFFS), data=data)


def test_when_times_are_local_then_the_timezone_places_them(matched):
    local = TABLE.assign(**{key: TABLE[key] + pd.Timedelta(hours=9) for key in ("ds", "cutoff")})
    rival = matched(local, options=ReadOptions(timezone="Asia/Tokyo"))
    assert rival.moments.tolist() == matched(TABLE).moments.tolist()


def _moved(*keys, minutes):
    return TABLE.assign(**{key: TABLE[key] - pd.Timedelta(minutes=minutes) for key in keys})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE.drop(columns="cutoff"), "no column 'cutoff'"),
        (TABLE.drop(columns="Model"), "no point forecast"),
        (TABLE.drop(columns="unique_id"), "lacks a unique_id"),
        (TABLE.assign(**{"Model_0.3": 1.0}), "more than one column of point forecasts"),
        (TABLE.assign(unique_id="x" + TABLE["unique_id"]), "series that the readings lack"),
        (TABLE.assign(y=18 * TABLE["y"]), "y differs from the readings"),
        (_moved("ds", "cutoff", minutes=60), "y differs from the readings"),
        (_moved("ds", "cutoff", minutes=2), "no reading at its cutoff"),
        (_moved("ds", minutes=5), "is not after its cutoff"),
        (_moved("ds", minutes=2), "not a whole number of 5m steps"),
        (pd.concat([TABLE, TABLE.assign(Model=0.0)]), "comes twice"),
        (TABLE.assign(Model=[*TABLE["Model"][:-1], "high"]), "row 113: 'high' is not a number"),
    ],
)
def test_when_the_table_does_not_fit_the_readings_then_the_cause_is_named(matched, table, cause):
    with pytest.raises(InvalidInput, match=cause):
        matched(table)


def test_when_some_rows_cannot_be_used_then_they_are_counted(matched):
    table = pd.concat([TABLE, TABLE[:2], TABLE[:3].assign(unique_id="gone")], ignore_index=True)
    table.loc[5, "Model"] = np.nan
    assert matched(table).left_out == {
        "lacks its forecast or one of its quantiles": 1,
        "names a series that the readings lack": 3,
        "repeats another": 2,
    }


@pytest.mark.parametrize(
    "columns",
    [
        {"p50": 7.0, "p10": 6.0, "horizon": 1},
        {"0.5": 7.0, "actual": 1},
        {"Other-q-50": 7.0, "mase": 1},
        {"predicted": 7.0, "p50": 6.0},
        {"mean": 7.0, "0.5": 6.0},
        {"yhat": 7.0, "yhat_lower": 6.0, "yhat_upper": 8.0},
    ],
)
def test_when_other_numbers_stand_beside_the_forecast_then_they_are_not_scored(matched, columns):
    assert (matched(TABLE.drop(columns="Model").assign(**columns)).point == 7).all()


def test_when_an_unknown_column_stands_beside_a_median_then_the_user_must_choose(matched):
    with pytest.raises(InvalidInput, match="more than one column of point forecasts"):
        matched(TABLE.rename(columns={"Model": "price"}).assign(p50=7.0))


def test_when_one_series_keeps_other_times_then_its_cutoffs_are_not_moved(matched):
    early = replace(DATA.series[1], times=DATA.series[1].times - 50_000)
    rival = matched(TABLE, data=replace(DATA, series=[DATA.series[0], early]))
    assert set(rival.series) == {"s0"}


def test_when_only_the_readings_have_a_zone_in_their_heading_then_none_is_guessed(matched):
    wall = {key: pd.to_datetime(TABLE[key]).dt.tz_localize(None) for key in ("cutoff", "ds")}
    with pytest.raises(InvalidInput, match="its times state no zone"):
        matched(TABLE.assign(**wall), data=replace(DATA, notes=(ZONE_FROM_HEADING,)))


@pytest.mark.parametrize("seconds", [STEP / 2, STEP - 1])
def test_when_a_cutoff_falls_inside_a_step_then_the_reading_before_it_counts(matched, seconds):
    later = pd.to_datetime(TABLE["cutoff"]) + pd.Timedelta(seconds=seconds)
    rival, exact = matched(TABLE.assign(cutoff=later)), matched(TABLE)
    np.testing.assert_array_equal(rival.moments, exact.moments)
    np.testing.assert_array_equal(rival.point, exact.point)


def test_when_the_first_cutoff_is_early_then_the_advice_is_a_later_test(matched):
    result = run(DATA, rival=matched(cross_validation(RECORDS, [20, 400])))
    assert "only the 21 readings before the test. Pass --test-start" in result.notes[0]
