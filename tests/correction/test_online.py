import numpy as np
import pytest

from app.correction.calibration import calibrated_probits
from app.correction.guard import guard_weight
from app.correction.quantiles import LEVELS, MEDIAN, PROBITS, at_probits
from app.correction.scoring import mark, spread, summarise

NORMAL = PROBITS[None, :, None]


@pytest.mark.parametrize("width", [0.85, 1.0, 1.3])
def test_when_bands_are_too_wide_or_narrow_then_calibration_restores_their_coverage(width):
    past, future = np.random.default_rng(0).normal(0, width, (2, 20_000, 1))
    quantiles = np.broadcast_to(NORMAL, (len(past), len(LEVELS), 1))
    probits = calibrated_probits(mark(quantiles, past).miss.ravel(), independent=len(past))
    scores = summarise(mark(at_probits(quantiles, probits), future))
    assert (scores["coverage80"], scores["coverage98"]) == pytest.approx((0.8, 0.98), abs=0.008)
    assert probits[MEDIAN] == 0


def test_when_outcomes_are_few_then_calibration_hardly_moves():
    assert calibrated_probits(np.full(64, 9.0), independent=1) == pytest.approx(PROBITS, rel=0.05)


def test_when_the_truth_equals_a_flat_forecast_then_it_is_covered():
    scores = summarise(mark(0 * NORMAL, np.zeros((1, 1))))
    assert scores == {"mse": 0, "mae": 0, "crps": 0, "coverage80": 1, "coverage98": 1}


@pytest.mark.parametrize(
    ("ratios", "weight"), [([1.1], 1), ([1.1] * 20, 0), ([0.9] * 20, 1), ([0.7, 1.2] * 10, 1)]
)
def test_when_the_correction_loses_steadily_then_only_that_turns_the_guard_off(ratios, weight):
    assert guard_weight(frozen=np.ones(len(ratios)), corrected=np.array(ratios)) == weight


def test_when_a_series_is_constant_then_its_rounding_is_no_scale():
    assert spread(np.full(999, 11703.99824)) == 0
    assert spread(np.array([1e-20, np.nan, 3e-20])) == pytest.approx(1e-20, rel=1e-9, abs=0)
