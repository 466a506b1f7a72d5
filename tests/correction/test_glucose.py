import json

import numpy as np
import pytest

from app.correction.error_grids import NO_ZONE, ZONES
from app.correction.glucose import clarke_zones, parkes_zones, safety

NAN = np.nan


@pytest.mark.parametrize(
    ("truth", "forecast", "clarke", "parkes"),
    [
        (100, 120, "A", "A"),
        (100, 121, "B", "A"),
        (40, 65, "A", "B"),
        (200, 140, "B", "B"),
        (100, 215, "C", "C"),
        (170, 50, "C", "C"),
        (55, 100, "D", "C"),
        (300, 150, "D", "B"),
        (50, 200, "E", "D"),
        (400, 60, "E", "D"),
        (488, 135, "D", "C"),
        (30, 300, "E", "E"),
        (600, 600, "A", "A"),
    ],
)
def test_when_a_pair_is_placed_then_it_lies_in_the_published_zone(truth, forecast, clarke, parkes):
    pair = {"truth": np.array([truth]), "forecast": np.array([forecast])}
    assert ZONES[clarke_zones(**pair)[0]] + ZONES[parkes_zones(**pair)[0]] == clarke + parkes


@pytest.mark.parametrize("zones", [clarke_zones, parkes_zones])
def test_when_a_value_is_missing_then_it_has_no_zone(zones):
    assert (zones(truth=np.array([NAN, 90]), forecast=np.array([90, NAN])) == NO_ZONE).all()


def report(windows=slice(None), step=900):
    truth = np.array(
        [[90, 80, 65, 60], [60, 50, 75, 90], [200, NAN, 220, 260], [99, 99, 99, 99], [NAN] * 4]
    )
    served = np.array([[90, 83, 70, 60], [60, 54, 70, 90], [200] * 4, [99] * 4, [99.0] * 4])
    return safety(
        truth=truth[windows],
        forecasts={"served": served[windows]},
        last=np.array([100.0, 65, 190, 99, 99])[windows],
        low_chances={"served": np.array([0.4, 0.9, 0.0, 0.6, 0.9])[windows]},
        step=step,
    )


def test_when_scored_then_errors_at_each_lead_stand_beside_persistence():
    leads = report()["leads"]
    assert list(leads) == ["30", "60"]
    served, persistence = leads["30"]["served"], leads["30"]["persistence"]
    assert (served["readings"], served["rmse"]) == (3, pytest.approx((25 / 3) ** 0.5))
    assert persistence["rmse"] == pytest.approx((625 / 3) ** 0.5)
    assert served["by_range"]["below_54"] == {"readings": 1, "rmse": 4, "mae": 4, "bias": 4}
    assert served["by_range"]["above_180"]["rmse"] is None
    assert leads["60"]["served"]["clarke"] == {"A": 0.75, "B": 0.25, "C": 0, "D": 0, "E": 0}


def test_when_scored_then_lows_are_counted_only_where_the_hour_was_observed():
    lows = report()["lows"]
    served = lows["all"]["served"]
    assert (served["windows"], served["lows"], served["false_alarms"]) == (4, 2, 1)
    assert served["brier"] == pytest.approx((0.36 + 0.01 + 0 + 0.36) / 4)
    assert served["recall"] == served["recall_at_false_alarm_rate"]["0.05"] == 0.5
    assert (lows["all"]["persistence"]["recall"], lows["new"]["persistence"]["recall"]) == (0.5, 0)


@pytest.mark.parametrize(("windows", "step"), [(slice(0), 900), (slice(5), 420), (slice(5), 7200)])
def test_when_little_can_be_measured_then_the_report_is_still_plain_json(windows, step):
    scores = report(windows, step)
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert list(scores["leads"]) == {900: ["30", "60"], 420: [], 7200: ["120"]}[step]
