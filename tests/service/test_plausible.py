"""Error codes and values in the wrong unit, in glucose collections."""

import numpy as np
import pytest

from app.errors import InvalidInput
from app.formats.glucose import MG_DL, MMOL_L, factor
from app.service import scores
from app.service.anomalies import anomalies
from app.service.spec import Thresholds
from app.service.targets import Anonymous
from tests.scenes import ask, create, send, settle_all, stepped, stored, timed


@pytest.mark.parametrize(
    ("unit", "usual", "impossible"),
    [("mg/dL", 120, 5), ("mg/dL", 120, -1), ("mg/dL", 120, 65535), ("mmol/L", 6, 110)],
)
def test_when_a_value_cannot_be_glucose_then_it_is_kept_and_counts_as_a_gap(
    service, unit, usual, impossible
):
    create(service, profile="cgm", unit=unit)
    values = [usual] * 31 + [impossible]
    for query in (stepped("a", values), "a", Anonymous(np.array(values, float))):
        assert ask(service, query)["point"][0] == usual
    assert stored(service, "a") == values


def test_when_an_outcome_is_an_error_code_then_it_is_not_scored(service):
    create(service, profile="cgm")
    ask(service, stepped("a", [120] * 32))
    send(service, stepped("a", [122] * 7 + [5], at=32))
    settle_all(service)
    assert scores.scores(service, "c")["served"]["mae"] == pytest.approx(2)


def test_when_a_low_is_under_a_sensors_usual_range_then_it_still_counts(service):
    create(service, profile="cgm", bounds={"lower": 0})
    assert ask(service, stepped("a", [60] * 31 + [25]))["point"][0] == 25


def test_when_no_value_can_be_glucose_then_the_error_gives_the_range(service):
    create(service, profile="cgm")
    with pytest.raises(InvalidInput, match="from 20 to 1000 mg/dL"):
        ask(service, stepped("a", [6.1, 6.2]))


@pytest.mark.parametrize(
    ("unit", "values"), [("mg/dL", [6.1] * 20 + [40]), ("mmol/L", [110] * 20 + [5])]
)
def test_when_most_values_are_in_the_other_unit_then_they_are_refused(service, unit, values):
    create(service, profile="cgm", unit=unit)
    with pytest.raises(InvalidInput, match="values look like"):
        send(service, stepped("a", values))


def test_when_a_sensor_sends_mostly_error_codes_then_its_readings_are_accepted(service):
    create(service, profile="cgm")
    assert send(service, stepped("a", [5] * 20 + [110])).accepted == 21


@pytest.mark.parametrize(("unit", "level"), [("mg/dL", 3.9), ("mmol/L", 70)])
def test_when_a_threshold_is_in_the_other_unit_then_it_is_refused(service, unit, level):
    with pytest.raises(InvalidInput, match=f"{level} is not a glucose level"):
        create(service, profile="cgm", unit=unit, thresholds=[level])
    with pytest.raises(InvalidInput, match=f"{level} is not a glucose level"):
        create(service, profile="cgm", unit=unit, rules=[{"match": {}, "thresholds": [level]}])
    create(service, profile="cgm", unit=unit)
    with pytest.raises(InvalidInput, match=f"{level} is not a glucose level"):
        ask(service, "a", thresholds=Thresholds(below=[level]))


@pytest.mark.parametrize("aggregate", ["mean", "min", "last"])
def test_when_an_error_code_shares_a_slot_with_a_reading_then_the_reading_stands(
    service, aggregate
):
    create(service, profile="cgm", aggregate=aggregate)
    send(service, timed("a", [0, 300, 600], [118, 120, 5]))
    send(service, timed("a", [360], [5]))
    assert stored(service, "a") == [118, 120, 5]


def test_when_a_new_sensor_sends_error_codes_then_the_old_ones_readings_stand(service):
    create(service, profile="cgm")
    send(service, timed("a", [0, 300, 600], [100, 101, 102], source="old"))
    send(service, timed("a", [310, 610], [5, 110], source="new"))
    assert stored(service, "a") == [100, 101, 110]


def test_when_a_reading_is_an_error_code_then_it_has_no_anomaly_score(service):
    create(service, profile="cgm")
    send(service, stepped("a", [120] * 40 + [5, 130]))
    assert anomalies(service, "c", "a", limit=3)["values"].tolist() == [120, 130]


@pytest.mark.parametrize(
    "settings",
    [
        {"unit": "mmol/L", "bounds": {"lower": 39, "upper": 400}},
        {"unit": "mmol/L", "bounds": {"lower": 4}},
        {"bounds": {"lower": 2.2, "upper": 22.2}},
        {"rules": [{"match": {"ward": "a"}, "bounds": {"lower": 70}}]},
    ],
)
def test_when_bounds_would_hide_lows_or_highs_then_they_are_refused(service, settings):
    with pytest.raises(InvalidInput, match="bounds must reach below"):
        create(service, profile="cgm", **settings)


def test_when_readings_in_mmol_l_lie_on_a_boundary_then_they_are_in_range(service):
    create(service, profile="cgm", unit="mmol/L")
    for name, level in (("a", 70), ("b", 180)):
        values = [level / factor(MMOL_L, MG_DL)] * 40
        ask(service, stepped(name, values[:32]))
        send(service, stepped(name, values))
    settle_all(service)
    ranges = scores.scores(service, "c")["glucose"]["leads"]["30"]["served"]["by_range"]
    assert ranges["70_to_180"]["readings"] == 2


@pytest.mark.parametrize("source", [None, "g7"])
def test_when_an_error_code_lands_on_a_stored_reading_then_it_erases_nothing(service, source):
    create(service, profile="cgm")
    send(service, stepped("a", [118, 120, 122], source=source))
    send(service, timed("a", [310], [5], source=source))
    send(service, stepped("a", [9], at=2, source=source))
    assert stored(service, "a") == [118, 120, 122]
