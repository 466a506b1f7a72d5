import json
from dataclasses import asdict

import numpy as np
import pytest

from app.correction.regime import adf_p_value, combine, out_of_vocabulary, screen
from tests.correction.published import load_benchmark

TIME = np.arange(6560)
NOISE = np.random.default_rng(0).normal(size=len(TIME))
DAILY = np.sin(2 * np.pi * TIME / 288) + 0.1 * NOISE


def test_when_the_period_falls_between_bins_then_it_is_still_found_to_the_step():
    found = screen(DAILY, context=144)
    assert (found.period, found.coverage, found.verdict) == (288, 0.5, "starved")
    assert screen(DAILY, context=512).verdict == "covered"


@pytest.mark.parametrize(("level", "unit"), [(1e12, 1), (0, 1e-12), (0, 1e200)])
def test_when_the_units_change_then_the_screen_does_not(level, unit):
    expected = pytest.approx(asdict(screen(DAILY, 512)), abs=1e-3)
    assert asdict(screen(level + unit * DAILY, 512)) == expected


def test_when_there_are_gaps_then_the_period_stands():
    values = np.where(NOISE > 1, np.nan, DAILY)
    values[:700] = values[2000:2500] = np.nan
    assert screen(values, 512).period == pytest.approx(288, abs=1)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (NOISE, "aperiodic"),
        (NOISE[:60], "aperiodic"),
        (NOISE.cumsum(), "drifting"),
        (TIME * 1.0, "drifting"),
        (np.full(100, 7.0), "flat"),
        (TIME % 2 * 1.0, "covered"),
        (np.where(TIME == 3000, 1.0, 0.0), "aperiodic"),
    ],
)
def test_when_screened_then_the_verdict_fits_and_the_numbers_are_plain(values, verdict):
    found = screen(values, 512)
    assert found.verdict == verdict
    assert json.loads(json.dumps(asdict(found), allow_nan=False)) == asdict(found)


@pytest.mark.parametrize("values", [[], [1.0] * 5, [np.nan] * 99])
def test_when_there_are_too_few_values_then_there_is_no_screen(values):
    assert screen(np.array(values), 512) is None


def test_when_the_later_half_has_new_states_then_their_share_is_the_oov_rate():
    # Later states are 012, 123, 234, 344 and 444, of which the last two are new.
    assert out_of_vocabulary(np.array([0, 1, 2, 3, 4, 0, 0, 0, 1, 2, 3, 4, 4, 9.0])) == 2 / 5


def test_when_screens_are_combined_then_flat_series_do_not_outvote_the_rest():
    varying = [screen(values, 144) for values in (DAILY, DAILY[100:], NOISE.cumsum())]
    whole = combine([*varying, *[screen(np.ones(99), 144)] * 5], 144)
    assert (whole.period, whole.coverage, whole.verdict) == (288, 0.5, "starved")
    assert whole.adf_p == pytest.approx(np.mean([found.adf_p for found in varying]))
    assert whole.oov == max(found.oov for found in varying)
    assert "2 of 8" in whole.explanation
    assert combine([], 144).period is None


@pytest.mark.parametrize(
    ("name", "period", "concentration"),
    [
        ("ETTh1", 24, 0.136),
        ("ETTh2", None, 0.082),
        ("ETTm1", 96, 0.160),
        ("ETTm2", 96, 0.089),
        ("Weather", 144, 0.198),
        ("Traffic", 24, 0.276),
    ],
)
def test_when_run_on_the_papers_sets_then_its_spectra_are_met(
    public_data, name, period, concentration
):
    values, train_end, _ = load_benchmark(public_data, name)
    whole = combine((screen(channel[:train_end], 12, adf_lags=0) for channel in values), 12)
    assert whole.concentration == pytest.approx(concentration, abs=6e-4)
    assert period is None or whole.period == pytest.approx(period, abs=1)


@pytest.mark.parametrize(
    ("name", "adf_p", "oov"), [("Exchange", 0.363, 0.83), ("ILI", 0.0395, 0.46)]
)
def test_when_run_on_the_papers_unseen_sets_then_adf_and_oov_are_met(public_data, name, adf_p, oov):
    values, train_end, _ = load_benchmark(public_data, name)
    train = values[:, :train_end]
    assert np.mean([adf_p_value(channel, None) for channel in train]) == pytest.approx(
        adf_p, rel=0.01
    )
    assert max(map(out_of_vocabulary, train)) == pytest.approx(oov, abs=0.006)
