import time

import numpy as np
import pytest

from app.errors import InvalidInput, NotFound
from app.service import archive, catalog, erasure, forecasting, growth, observe, scores
from app.service.segments import Segment
from app.service.spec import Thresholds
from app.service.targets import Anonymous, ForecastRequest
from app.timeline import rfc3339
from tests.scenes import START, STEP, ask, create, send, settle_all, stepped, stored, wave


def test_when_there_is_no_evidence_then_auto_is_exactly_frozen(service):
    create(service)
    forecast = ask(service, stepped("a", wave(40)))
    assert forecast["method"] == "frozen"
    assert forecast["start"] == rfc3339(START + 40 * STEP)
    assert forecast["point"].tolist() == forecast["frozen"]["point"].tolist()


def test_when_store_is_false_then_the_readings_count_but_are_not_kept(service):
    create(service)
    send(service, stepped("a", [1, 2]))
    forecast = ask(service, stepped("a", [7], at=2), store=False)
    assert (forecast["point"][0], forecast["forecast_id"]) == (7, None)
    assert stored(service, "a") == [1, 2]
    assert ask(service, "a")["point"][0] == 2


@pytest.mark.parametrize("origin", [10, 19_990])
def test_when_the_origin_is_old_then_later_readings_are_not_seen(service, origin):
    create(service)
    send(service, stepped("a", np.arange(20_000)))
    assert ask(service, "a")["point"][0] == 19_999
    assert ask(service, stepped("a", [None], at=origin - 1))["point"][0] == origin - 1


def test_when_another_replica_takes_a_reading_then_the_next_forecast_uses_it(open_service):
    one, other = open_service(), open_service()
    create(one)
    ask(one, stepped("a", [1, 2]))
    send(other, stepped("a", [5], at=1))
    assert ask(one, "a")["point"][0] == 5


@pytest.mark.parametrize(
    ("count", "steps_ago", "status"), [(20, 0, "ok"), (20, 10, "stale"), (3, 10, "warming_up")]
)
def test_when_readings_are_old_or_few_then_the_status_says_so(service, count, steps_ago, status):
    create(service)
    start = time.time() - (count - 1 + steps_ago) * STEP
    assert ask(service, Segment("a", np.ones(count), start=start))["status"] == status


def test_when_a_cloud_series_was_never_negative_then_neither_is_its_forecast(service):
    create(service, profile="cloud")
    counts, signed = ask(service, Anonymous(np.array([9.0, 0])), Anonymous(np.array([-9.0, 0])))
    assert counts["quantiles"]["0.1"].min() == 0 > signed["quantiles"]["0.1"].min()


def test_when_a_threshold_is_the_median_then_its_chance_is_half_and_grows_over_time(service):
    create(service)
    forecast = ask(service, Anonymous(np.array([0.0, 2, 1])), thresholds=Thresholds(above=(1,)))
    [chances] = forecast["thresholds"]
    assert chances["at_step"] == pytest.approx(0.5)
    assert 0.5 == chances["by_step"][0] < chances["by_step"][-1] <= 1


def test_when_the_backbone_gives_nan_then_it_is_an_error_and_nothing_is_remembered(service):
    create(service)
    backbone = service.backbone("last-value")
    sound = backbone.forecast
    backbone.forecast = lambda *given: sound(*given) * np.array([np.nan, 1])[:, None, None]
    request = ForecastRequest([stepped("a", wave(32)), stepped("b", wave(32))])
    [answer] = forecasting.answer(service, "c", [request])
    assert [forecast["id"] for forecast in answer.forecasts] == ["b"]
    assert "not finite" in str(answer.errors[0][1])


def test_when_one_request_of_a_batch_is_bad_then_the_others_are_answered(service):
    create(service)
    requests = [ForecastRequest([stepped("a", [1e31])]), ForecastRequest([stepped("b", [1])])]
    bad, good = forecasting._answer_each(service, "c", requests)
    assert isinstance(bad, InvalidInput)
    assert good.forecasts[0]["id"] == "b"


def test_when_a_reading_is_revised_then_the_stored_forecast_is_as_it_was_served(service):
    create(service, profile="cgm")
    served = ask(service, stepped("a", 100 + 30 * wave(40)), horizon=20, quantiles=[0.035])
    send(service, stepped("a", [300], at=39))
    fetched = archive.fetch(service, "c", served["forecast_id"])
    assert fetched["quantiles"]["0.035"] == pytest.approx(served["quantiles"]["0.035"], abs=2e-3)
    assert fetched["thresholds"][1]["by_step"] == pytest.approx(
        served["thresholds"][1]["by_step"], abs=2e-4
    )


def test_when_a_forecast_has_expired_then_its_id_still_takes_outcomes(service, monkeypatch):
    # A random sample of forecasts waits to be scored, and would be kept for longer.
    monkeypatch.setattr("app.store.forecasts.WAITING_ROOM", 0)
    create(service, forecast_cap=1)
    first, *_ = (ask(service, stepped("a", [value], at=value)) for value in range(9))
    with service.reading("c") as (_, collection):
        growth.expire(service, collection)
    with pytest.raises(NotFound, match="expired"):
        archive.fetch(service, "c", first["forecast_id"])
    observe.add_outcomes(service, "c", [observe.Outcome(first["forecast_id"], np.array([9.0]))])
    assert stored(service, "a") == [0, 9, *range(2, 9)]


def test_when_a_forecast_id_is_of_another_collection_then_it_is_unknown(service):
    create(service)
    create(service, "other")
    outcome = observe.Outcome(ask(service, stepped("a", [1]))["forecast_id"], np.ones(1))
    with pytest.raises(NotFound):
        observe.add_outcomes(service, "other", [outcome])
    assert catalog.get_collection(service, "other")["series"] == 0


def test_when_a_stray_reading_is_hours_ahead_then_the_forecast_still_starts_now(service):
    create(service)
    now = time.time()
    send(service, Segment("a", np.full(40, 55.0), start=now - 39 * STEP))
    stray = Segment("a", np.array([200.0]), start=now + 12 * STEP)
    assert ask(service, stray)["status"] == "stale"
    forecast = ask(service, "a")
    assert (forecast["status"], forecast["point"][0]) == ("ok", 55)


def test_when_outcomes_are_padded_or_of_an_erased_series_then_the_rest_is_stored(service):
    create(service, step="1d")
    asked = ask(service, *(Segment(name, np.ones(1), start=time.time() - 86_400) for name in "ab"))
    erasure.erase_series(service, "c", "a")
    padded = np.array([2.0, *[np.nan] * 7])
    outcomes = [observe.Outcome(forecast["forecast_id"], padded) for forecast in asked]
    assert observe.add_outcomes(service, "c", outcomes).unknown == 1
    assert stored(service, "b") == [1, 2]


def test_when_a_cpu_runs_near_full_then_its_forecast_stays_within_bounds(service):
    create(service, profile="cloud", bounds={"upper": 100})
    forecast = ask(service, Anonymous(np.array([80.0, 99.9])), quantiles=[0.99])
    assert forecast["quantiles"]["0.99"].tolist() == [100] * 8


def test_when_one_moment_is_asked_about_in_several_ways_then_the_longest_is_scored_once(service):
    create(service)
    send(service, stepped("a", [0] * 32))
    for options in ({"horizon": 2}, {}, {"quantiles": [0.5]}, {"horizon": 4}):
        ask(service, "a", **options)
    send(service, stepped("a", range(8), at=32))
    settle_all(service)
    found = scores.scores(service, "c")
    assert (found["forecasts"], found["served"]["mae"]) == (1, pytest.approx(3.5))
