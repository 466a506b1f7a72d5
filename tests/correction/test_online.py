import numpy as np
import pytest

from app.correction.calibration import calibrated_probits, with_incidents_thinned
from app.correction.guard import guard_weight
from app.correction.quantiles import LEVELS, MEDIAN, PROBITS, at_probits
from app.correction.scoring import mark, spread, summarise

NORMAL = PROBITS[None, :, None]


@pytest.mark.parametrize("width", [0.85, 1.0, 1.3])
def test_when_bands_are_too_wide_or_narrow_then_calibration_restores_their_coverage(width):
    past, future = np.random.default_rng(0).normal(0, width, (2, 20_000, 1))
    quantiles = np.broadcast_to(NORMAL, (len(past), len(LEVELS), 1))
    misses = mark(quantiles, past).miss.ravel()
    probits = calibrated_probits(misses, served=misses, independent=len(past), horizons=0)
    scores = summarise(mark(at_probits(quantiles, probits), future))
    assert (scores["coverage80"], scores["coverage98"]) == pytest.approx((0.8, 0.98), abs=0.008)
    assert probits[MEDIAN] == 0


def test_when_outcomes_are_few_then_bands_move_a_fifth_of_the_way_to_the_limit():
    misses = np.full(64, 9.0)
    probits = calibrated_probits(misses, served=misses, independent=1, horizons=0)
    assert probits == pytest.approx(1.4 * PROBITS)


def test_when_an_outage_hits_a_few_series_then_the_outer_band_of_the_rest_stays_useful():
    misses = np.abs(np.random.default_rng(0).normal(size=20_000))
    misses[:600] = 50
    probits = calibrated_probits(misses, served=misses, independent=999, horizons=0)
    assert 1.3 < probits[-1] / PROBITS[-1] < 1.55


@pytest.mark.parametrize(("troubled", "stretch"), [(0, 1), (2, 1.1), (6, 3)])
def test_when_series_are_in_trouble_then_only_a_general_one_widens_the_bands_much(
    troubled, stretch
):
    misses = np.abs(np.random.default_rng(0).normal(size=(10, 2000)))
    misses[:troubled, 500:] = 50
    kept = misses.ravel()[with_incidents_thinned(misses.ravel(), np.arange(10).repeat(2000))]
    probits = calibrated_probits(kept, served=kept, independent=9999, horizons=1)
    assert probits[-3] / PROBITS[-3] == pytest.approx(stretch, abs=0.04)


def covered_in_turn(widths, *, kept):
    """The 80% band's coverage at each quarter of a horizon, learning from the `kept` newest."""
    random, misses, served = np.random.default_rng(0), [], []
    quantiles = np.broadcast_to(NORMAL, (2000, len(LEVELS), 1))
    for now, width in enumerate(widths):
        probits, over = PROBITS, slice(max(now - 3 - kept, 0), now - 3)
        if now > 3:
            own, as_served = np.concatenate(misses[over]), np.concatenate(served[over])
            horizons = (len(misses[over]) - 1) / 4
            probits = calibrated_probits(own, served=as_served, independent=999, horizons=horizons)
        truth = random.normal(0, width, (2000, 1))
        misses.append(mark(quantiles, truth).miss.ravel())
        served.append(mark(at_probits(quantiles, probits), truth).miss.ravel())
    return (np.array(served) <= PROBITS[-3]).mean(axis=1)


@pytest.mark.parametrize("kept", [1, 4, 16])
def test_when_outcomes_come_a_horizon_late_then_calibration_settles_without_swinging(kept):
    assert covered_in_turn([1.5] * 80, kept=kept)[-20:] == pytest.approx(0.8, abs=0.035)


def test_when_errors_keep_growing_then_bands_stay_close_behind():
    assert covered_in_turn(np.linspace(1, 2, 60), kept=60).mean() > 0.74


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
