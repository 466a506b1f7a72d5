"""Threshold chances for flags, error counts and other series that rest on exact values."""

import numpy as np
import pytest

from app.correction.resting import with_departures
from app.service import archive
from app.service.spec import Thresholds
from tests.fakes import LastValue
from tests.scenes import ask, create, stepped

ERRORS = 1.0 * (np.arange(500) % 20 == 3)


@pytest.fixture(autouse=True)
def off_by_a_hair(service, monkeypatch):
    """Real backbones rest a little beside the value, in a band that is next to nothing."""
    exact = LastValue.forecast

    def forecast(self, contexts, horizon):
        quantiles = exact(self, contexts, horizon)
        return quantiles[:, [6]] + (quantiles - quantiles[:, [6]]) / 1000 + 1e-5

    monkeypatch.setattr(LastValue, "forecast", forecast)
    create(service, context=512, horizon=12)


def chances(service, values, direction, threshold):
    forecast = ask(service, stepped("a", values), thresholds=Thresholds(**{direction: [threshold]}))
    [served] = forecast["thresholds"]
    [stored] = archive.fetch(service, "c", forecast["forecast_id"])["thresholds"]
    np.testing.assert_allclose(stored["by_step"], served["by_step"], atol=1e-3)
    assert served["value"] == threshold
    assert (served["by_step"] >= served["at_step"]).all()
    return served["at_step"][-1], served["by_step"][-1]


@pytest.mark.parametrize(
    ("values", "direction", "threshold"),
    [
        (ERRORS, "above", 0),
        (ERRORS, "above", 0.5),
        (1 - ERRORS, "below", 1),
        (100 - 3 * ERRORS, "below", 99),
    ],
)
def test_when_one_step_in_twenty_departs_then_that_is_the_chance(
    service, values, direction, threshold
):
    at_step, by_step = chances(service, values, direction, threshold)
    assert at_step == pytest.approx(0.05, abs=0.005)
    assert by_step == pytest.approx(1 - 0.95**12, abs=0.03)


@pytest.mark.parametrize("direction", ["below", "above"])
@pytest.mark.parametrize("since", [5, 200, 400])
def test_when_replicas_rest_on_the_threshold_then_no_crossing_is_expected(
    service, direction, since
):
    replicas = np.where(np.arange(500) < 500 - since, 3, 4)
    assert max(chances(service, replicas, direction, 4)) < 0.01


def test_when_a_target_is_down_then_it_is_below_its_threshold(service):
    assert chances(service, [1] * 497 + [0] * 3, "below", 1) == (1, 1)


@pytest.mark.parametrize(("direction", "bound"), [("above", 100), ("below", 0)])
def test_when_a_threshold_is_a_bound_then_it_cannot_be_crossed(service, direction, bound):
    create(service, context=512, horizon=12, bounds={"lower": 0, "upper": 100})
    values = np.linspace(50, bound, 500)[:-1]
    assert chances(service, [*values, bound], direction, bound) == (0, 0)


def test_when_a_small_departure_follows_a_long_outage_then_it_counts(service):
    values = [10] * 200 + [0] * 100 + [10] * 202 + [9] * 10
    assert chances(service, values, "below", 10) == (1, 1)


def test_when_flapping_ended_long_ago_then_it_is_hardly_expected(service):
    assert chances(service, [1, 0, 0, 0] * 50 + [0] * 312, "above", 0.5)[1] < 0.1


def test_when_the_forecast_times_the_departures_then_the_habit_adds_nothing():
    at_step = np.array([[0.0] * 9 + [1.0]])
    raised = with_departures(at_step, at_step, np.array([0.1]), np.array([0.11]))
    np.testing.assert_array_equal(raised, [at_step, at_step])
