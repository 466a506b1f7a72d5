import numpy as np
import pytest

from app.api.routes.outputs import Anomalies
from app.correction.anomaly import HIGHEST_SCORE
from app.service import exclusions
from app.service.anomalies import anomalies
from app.timeline import rfc3339
from tests.scenes import START, STEP, ask, create, send, stepped

# The instant backbone repeats the last value, and on this its deviation is 1.
CALM = [19.0, 21.0] * 30


def scored(service, values, *, lead="10m", **anomaly):
    create(service, anomaly={"lead": lead} | anomaly)
    send(service, stepped("s", values))
    return anomalies(service, "c", "s")


def test_when_the_level_shifts_then_it_is_scored_for_as_long_as_the_lead(service):
    found = scored(service, [*CALM, 29, 31, 29, 31])
    assert found["lead"] == 600
    assert found["expected"][-4:].tolist() == [19, 21, 29, 31]
    assert found["scores"][-6:].tolist() == pytest.approx([0, 0, 10, 10, 0, 0])


@pytest.mark.parametrize(
    ("anomaly", "scores"),
    [
        ({}, [-4, 6]),
        ({"direction": "above"}, [0, 6]),
        ({"direction": "below"}, [-4, 0]),
        ({"min_deviation": 5}, [0, 6]),
        ({"min_share": 0.25}, [0, 6]),
    ],
)
def test_when_a_departure_is_unwanted_or_small_then_it_scores_zero(service, anomaly, scores):
    assert scored(service, [*CALM, 15, 27], **anomaly)["scores"][-2:] == pytest.approx(scores)


def test_when_a_rule_has_its_own_sensitivity_then_that_holds(service):
    create(service, rules=[{"match": {"__name__": "s"}, "anomaly": {"direction": "above"}}])
    send(service, stepped("s", [*CALM, 5]), stepped("t", [*CALM, 5]))
    assert [anomalies(service, "c", id)["scores"][-1] for id in "st"] == pytest.approx([0, -14])


def test_when_a_constant_series_moves_then_the_score_is_finite(service):
    assert scored(service, [0.0] * 40 + [1])["scores"][-2:].tolist() == [0, HIGHEST_SCORE]


def test_when_later_readings_come_then_no_score_changes(service):
    before = scored(service, [*CALM, 30])["scores"]
    send(service, stepped("s", [500] * 20, at=61))
    np.testing.assert_array_equal(anomalies(service, "c", "s")["scores"][:61], before)
    assert np.isnan(before[:17]).all() and not np.isnan(before[17:]).any()


def test_when_auto_was_served_at_the_origin_then_that_forecast_is_used(service):
    create(service, anomaly={"lead": "10m"})
    ask(service, stepped("s", CALM[:-2]), method="frozen")
    ask(service, stepped("s", CALM[:-1]), horizon=1)
    ask(service, stepped("s", CALM))
    send(service, stepped("s", [50, 19, 21], at=59))
    found = anomalies(service, "c", "s", limit=3)
    assert (found["stored"], found["expected"][-1]) == ([False, False, True], 21)


def test_when_an_outage_is_excluded_afterwards_then_the_recovery_is_no_anomaly(service):
    create(service, anomaly={"lead": "10m"})
    ask(service, stepped("s", [*CALM, 0, 0]))
    send(service, stepped("s", [19, 21], at=62))
    assert anomalies(service, "c", "s")["scores"][-1] > 4
    outage = {"starts": START + 60 * STEP, "ends": START + 62 * STEP}
    exclusions.exclude(service, "c", **outage, series_name="s", reason="")
    assert anomalies(service, "c", "s")["scores"][-4:] == pytest.approx([-19, -21, 0, 0])


def test_when_a_range_is_paged_then_each_reading_comes_once(service, client):
    scored(service, [*CALM[:30], np.nan, *CALM[:29]])
    url, times, start = "/v1/collections/c/anomalies", [], 0
    while start is not None:
        asked = {"series": "s", "start": start, "end": START + 50 * STEP, "limit": 20}
        page = Anomalies.model_validate(client.get(url, params=asked).json())
        times, start = times + page.timestamps, page.next
    assert times == [rfc3339(START + i * STEP) for i in range(50) if i != 30]
    for empty in ({"end": 0}, {"start": 2 * 10**11}):
        assert client.get(url, params={"series": "s"} | empty).json()["scores"] == []
    assert client.get(url, params={"series": "s", "limit": 501}).status_code == 422
    assert client.get(url, params={"series": "nobody"}).status_code == 404
