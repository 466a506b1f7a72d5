import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.correction.crossing import Crossing
from app.correction.quantiles import PROBITS
from workers.training.crossing import train_crossing

STEPS = 24


def paths(kind, size):
    """Outcomes and their true quantiles. All kinds but the walk have the same quantiles."""
    shocks = np.random.default_rng(0).normal(size=(size, STEPS))
    truth = {"noise": shocks, "walk": shocks.cumsum(axis=1), "level": shocks[:, [0] * STEPS]}[kind]
    spread = np.sqrt(np.arange(1, STEPS + 1)) if kind == "walk" else np.ones(STEPS)
    return np.tile(PROBITS[:, None] * spread, (size, 1, 1)), truth


def chances(crossing, quantiles, threshold, below):
    size = len(quantiles)
    thresholds = np.full(size, float(threshold))
    return crossing.chances(quantiles, last=np.zeros(size), thresholds=thresholds, below=below)


def test_when_the_threshold_is_a_quantile_then_the_chance_at_a_step_is_its_level():
    quantiles, _ = paths("noise", 1)
    at_step, by_step = chances(Crossing(), quantiles, PROBITS[2], below=True)
    assert at_step == pytest.approx(0.1)
    assert by_step[0, 0] == pytest.approx(0.1)
    assert chances(Crossing(), quantiles, PROBITS[2], below=False)[0] == pytest.approx(0.9)


@given(st.integers(0, 999), st.integers(1, 300), st.floats(-9, 9), st.booleans())
def test_when_any_forecast_is_asked_then_the_chance_so_far_only_grows(seed, steps, value, below):
    random = np.random.default_rng(seed)
    quantiles = np.sort(random.normal(size=(3, len(PROBITS), steps)).round(seed % 3), axis=1)
    at_step, by_step = chances(Crossing(), quantiles, value, below)
    assert (np.diff(by_step, axis=1) >= 0).all()
    assert ((at_step >= 0) & (at_step <= by_step) & (by_step <= 1)).all()
    assert chances(Crossing(), quantiles[1:2], value, below)[1][0] == pytest.approx(by_step[1])


@pytest.mark.parametrize("below", [True, False])
def test_when_a_series_rests_on_the_threshold_then_it_is_not_beyond_it(below):
    assert not chances(Crossing(), np.zeros((1, len(PROBITS), 5)), 0, below)[1].any()


@pytest.mark.parametrize(("kind", "threshold"), [("noise", 1.8), ("walk", 5), ("level", 1)])
def test_when_trained_then_it_is_calibrated_at_thresholds_it_was_not_given(kind, threshold):
    quantiles, truth = paths(kind, 20_000)
    seen = np.where(np.arange(STEPS) == np.arange(1000)[:, None] % 99, np.nan, truth[:1000])
    trained = train_crossing(
        quantiles=quantiles[:1000], truth=seen, last=np.zeros(1000), thresholds=[0.3]
    )
    trained = Crossing.from_files(trained.to_files())
    for below, beyond in ((True, truth < -threshold), (False, truth > threshold)):
        rate = np.logical_or.accumulate(beyond[1000:], axis=1).mean(axis=0)
        _, [by_step] = chances(trained, quantiles[:1], -threshold if below else threshold, below)
        assert by_step == pytest.approx(rate, abs=0.05)


@pytest.mark.parametrize("size", [0, 30])
def test_when_there_are_few_windows_then_the_default_stands(size):
    quantiles, truth = paths("level", size)
    trained = train_crossing(quantiles=quantiles, truth=truth, last=np.zeros(size), thresholds=[])
    assert trained == Crossing()


@pytest.mark.parametrize(("kind", "threshold"), [("noise", 1.8), ("walk", 5)])
def test_when_untrained_then_it_is_near_the_rate_for_noise_and_for_a_walk(kind, threshold):
    quantiles, truth = paths(kind, 4000)
    rate = np.logical_or.accumulate(truth > threshold, axis=1).mean(axis=0)
    _, [by_step] = chances(Crossing(), quantiles[:1], threshold, below=False)
    assert by_step == pytest.approx(rate, abs=0.1)
