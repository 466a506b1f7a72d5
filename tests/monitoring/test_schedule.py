import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.service import erasure, exclusions, exposition, outlooks, schedule, settle
from app.service.anomalies import anomalies
from app.service.scores import scores
from benchmarks.server import wait_for
from tests.monitoring.test_anomalies import CALM
from tests.scenes import START, STEP, ask, create, send, stepped, timed, wave
from workers.fit import fit

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)

SETTINGS = {"schedule": {"leads": ["5m", "30m"]}, "anomaly": {"lead": "10m"}}


def run(service):
    return sum(schedule.run(service, "c"))


def scraped(service, family, utf8_names=True):
    text = exposition.scrape(service, "c", utf8_names=utf8_names)
    families = {each.name: each.samples for each in text_string_to_metric_families(text)}
    return families[f"aftercast_{family}"]


def values(service, family):
    return [sample.value for sample in scraped(service, family)]


def windows_forecast(service):
    return service.backbone("last-value").windows


@pytest.fixture(autouse=True)
def now(clock):
    clock(60.1)


def test_when_a_live_series_is_scheduled_then_the_scrape_shows_what_the_api_would(service):
    create(service, **SETTINGS, thresholds={"above": [1.5, 1.5]})
    send(service, stepped('load{host="a"}', wave(60)))
    assert run(service) == 1
    forecast = ask(service, 'load{host="a"}', store=False)
    [threshold, _] = forecast["thresholds"]
    for family, curve in {
        "forecast": forecast["point"],
        "forecast_lower": forecast["quantiles"]["0.1"],
        "forecast_upper": forecast["quantiles"]["0.9"],
        "threshold_probability": threshold["at_step"],
        "crossing_probability": threshold["by_step"],
    }.items():
        assert values(service, family) == pytest.approx(curve[[0, 5]], abs=1e-4)
    assert scraped(service, "crossing_probability")[1].labels == {
        "collection": "c",
        "metric": "load",
        "host": "a",
        "instance": "",
        "job": "",
        "lead": "30m",
        "direction": "above",
        "threshold": "1.5",
    }


def test_when_labels_are_awkward_then_each_series_keeps_a_label_set_of_its_own(service):
    create(service, schedule={"leads": ["5m"]})
    labels_by_id = {
        'a{path="x\\"} 1\\n\\\\"}': {"metric": "a", "path": 'x"} 1\n\\'},
        'a{lead="x"}': {"metric": "a", "exported_lead": "x"},
        'a{exported_lead="x"}': {"metric": "a", "exported_exported_lead": "x"},
        '{"web/cpu"}': {"metric": "web/cpu"},
        "web/cpu": {"series": "web/cpu"},
        '{series="web/cpu"}': {"exported_series": "web/cpu"},
        "{}": {"series": "{}"},
        'a{"k8s.pod"="x"}': {"metric": "a", "k8s.pod": "x"},
    }
    send(service, *(stepped(id, CALM) for id in labels_by_id))
    run(service)
    ours = {"collection": "c", "lead": "5m", "instance": "", "job": ""}
    found = [sample.labels for sample in scraped(service, "forecast")]
    assert len(found) == len(labels_by_id)
    assert all(ours | labels in found for labels in labels_by_id.values())
    classic = [sample.labels for sample in scraped(service, "forecast", utf8_names=False)]
    assert ours | {"series": 'a{"k8s.pod"="x"}'} in classic


def test_when_a_series_is_stale_or_warming_up_then_nothing_is_published(service, clock):
    create(service, **SETTINGS)
    sparse = stepped("sparse", [1, *[np.nan] * 58, 1])
    send(service, stepped("s", CALM), stepped("old", CALM[:50]), stepped("new", [1], 59), sparse)
    run(service)
    assert {sample.labels["metric"] for sample in scraped(service, "forecast")} == {"s"}
    assert (values(service, "live_series"), values(service, "published_series")) == ([3], [1])
    clock(63.1)
    assert values(service, "forecast") == []
    # The series is live again, but the schedule has not caught up.
    send(service, stepped("s", [19, 21, 19], 60))
    assert values(service, "forecast") == values(service, "anomaly_score") == []
    run(service)
    assert values(service, "forecast") == [19, 19]


def test_when_a_slot_is_still_filling_then_the_forecast_starts_at_it(service, clock):
    create(service, **SETTINGS)
    send(service, stepped("s", CALM), timed("s", [60 * STEP + 5], [90]))
    run(service)
    assert values(service, "observed") == [21]
    clock(61.1)
    run(service)
    assert values(service, "observed") == [90]


@pytest.mark.parametrize(("every", "runs", "windows"), [("5m", 6, 8), ("15m", 2, 4)])
def test_when_readings_come_then_each_score_is_the_one_the_api_gives(
    service, clock, every, runs, windows
):
    create(service, schedule={"every": every}, anomaly={"lead": "10m"})
    send(service, stepped("s", CALM[:-1]))
    published = {}
    for slot, value in enumerate([21, 29, 31, 40, 31, 5], 59):
        clock(slot + 1.1)
        send(service, stepped("s", [value], slot))
        if run(service):
            [published[slot]] = values(service, "anomaly_score")
    assert (len(published), windows_forecast(service)) == (runs, windows)
    expected = anomalies(service, "c", "s")["scores"]
    assert published == pytest.approx({slot: expected[slot] for slot in published}, abs=2e-3)
    assert max(published.values()) > 4
    assert scores(service, "c")["forecasts"] > 0


def test_when_a_series_is_younger_than_the_anomaly_lead_then_it_has_only_a_forecast(service):
    create(service, context=8, schedule={"leads": ["5m"]}, anomaly={"lead": "40m"})
    send(service, stepped("s", CALM[:4], 56))
    run(service)
    assert (values(service, "anomaly_score"), values(service, "forecast")) == ([], [21])


def test_when_a_load_test_is_excluded_then_it_gets_no_score(service):
    create(service, **SETTINGS)
    send(service, stepped("s", [*CALM[:-1], 90]))
    run(service)
    assert values(service, "anomaly_score")[0] > 4
    test = {"starts": START + 59 * STEP, "ends": START + 70 * STEP}
    exclusions.exclude(service, "c", **test, series_name=None, reason="")
    run(service)
    assert (values(service, "anomaly_score"), values(service, "forecast")) == ([], [19, 19])


def test_when_a_load_test_goes_on_then_its_series_count_as_excluded(service):
    create(service, **SETTINGS)
    send(service, stepped("tested", CALM), stepped("other", CALM), stepped("new", [1], at=59))
    test = {"starts": START + 50 * STEP, "ends": START + 70 * STEP}
    exclusions.exclude(service, "c", **test, series_name="tested", reason="")
    run(service)
    counts = [values(service, f"{kind}_series") for kind in ("live", "published", "excluded")]
    assert counts == [[3], [1], [1]]


def test_when_a_rebuild_ends_then_the_new_backbone_is_published_at_once(service):
    create(service, **SETTINGS)
    send(service, stepped("s", CALM))
    create(service, **SETTINGS, backbone="other")
    assert (run(service), run(service)) == (1, 0)
    fit(service, "c", lambda done: None)
    assert run(service) == 1


def test_when_replicas_share_a_schedule_then_each_series_is_forecast_once(
    open_service, clock, monkeypatch
):
    monkeypatch.setattr(schedule, "BATCH", 2)
    first, second = open_service(), open_service()
    create(first, **SETTINGS)
    send(first, *(stepped(id, CALM) for id in "abcde"))
    hung = schedule.run(first, "c")
    assert (next(hung), run(second)) == (2, 0)
    clock(60.1 + 2 * schedule.LEASE_SECONDS / STEP)
    assert (run(second), sum(hung), run(first)) == (3, 0, 0)
    assert values(first, "published_series") == [5]


def test_when_the_settings_change_then_the_outlook_is_made_again(service):
    create(service, **SETTINGS)
    send(service, stepped("s", CALM))
    run(service)
    create(service, schedule={"leads": ["10m"]})
    assert run(service) == 1
    assert [sample.labels["lead"] for sample in scraped(service, "forecast")] == ["10m"]


def test_when_a_series_is_erased_even_in_mid_run_then_it_leaves_the_scrape(service, monkeypatch):
    create(service, **SETTINGS)
    send(service, *(stepped(id, CALM) for id in "abc"))
    keep = outlooks.archive.keep

    def erase_first(*arguments):
        erasure.erase_series(service, "c", "a")
        keep(*arguments)

    monkeypatch.setattr(outlooks.archive, "keep", erase_first)
    run(service)
    erasure.erase_series(service, "c", "b")
    assert {sample.labels["metric"] for sample in scraped(service, "forecast")} == {"c"}


def test_when_the_service_runs_then_forecasts_appear_with_no_request(service, client):
    create(service)
    assert client.get("/v1/collections/c/metrics").status_code == 409
    send(service, stepped("s", CALM))
    create(service, **SETTINGS)
    wait_for(
        lambda: "aftercast_forecast{" in client.get("/v1/collections/c/metrics").text, "it", 20
    )
    assert values(service, "forecast") == [21, 21]


STRAYS = [timed("s", [84 * STEP], [20]), stepped("s", [20], 84)]


@pytest.mark.parametrize("stray", STRAYS, ids=["timed", "stepped"])
def test_when_one_reading_is_dated_ahead_then_a_filling_slot_is_not_scored(service, clock, stray):
    create(service, **SETTINGS)
    send(service, stepped("s", CALM), timed("s", [60 * STEP + 5], [90]), stray)
    run(service)
    assert values(service, "observed") == [21]
    send(service, timed("s", [60 * STEP + 200], [10]))
    clock(61.1)
    run(service)
    assert values(service, "observed") == [50]


@pytest.mark.parametrize("stray", STRAYS, ids=["timed", "stepped"])
def test_when_one_reading_is_dated_ahead_then_no_forecast_is_settled_early(service, stray):
    create(service)
    ask(service, stepped("s", CALM))
    send(service, stray)
    assert settle.settle(service, "c") == 0


def test_when_a_sensor_dates_one_reading_ahead_then_the_others_are_still_scored(service, clock):
    create(service, **SETTINGS, profile="cgm")
    send(service, stepped("s", [100] * 60), STRAYS[0])
    run(service)
    clock(60.5)
    send(service, timed("s", [60.5 * STEP], [55]))
    clock(61.1)
    run(service)
    assert values(service, "observed") == [55]


def test_when_a_series_falls_silent_with_a_reading_ahead_then_it_is_not_live(service, clock):
    create(service, **SETTINGS)
    send(service, stepped("s", CALM), STRAYS[0])
    assert values(service, "live_series") == [1]
    clock(65)
    assert (run(service), values(service, "live_series")) == (0, [0])
