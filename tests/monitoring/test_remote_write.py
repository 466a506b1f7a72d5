import math

import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.api.application import create_app
from app.service import catalog, erasure, remote_writing
from tests.formats.wire import STALE, V1, V2, compressed, message_v1, message_v2
from tests.scenes import START, STEP, create, send, stored, timed

WRITTEN = "X-Prometheus-Remote-Write-Samples-Written"
both_versions = pytest.mark.parametrize("version", [V1, V2])


def entry(name, values, at=0, **labels):
    points = [((START + (at + i) * STEP) * 1000, value) for i, value in enumerate(values)]
    return {"__name__": name, **labels}, points


def body(series, version=V1, types=()):
    return compressed((message_v1 if version == V1 else message_v2)(series, types))


def post(client, series, version=V1, name="c"):
    headers = {"content-type": version, "content-encoding": "snappy"}
    return client.post(
        f"/v1/collections/{name}/write", content=body(series, version), headers=headers
    )


def write(service, *series, version=V1, types=()):
    return remote_writing.write(service, "c", body(series, version, types), version)


def ids(service):
    listed = catalog.list_series(service, "c", after=0, limit=100, containing=None)
    return [series["id"] for series in listed["series"]]


@both_versions
def test_when_a_counter_comes_a_sample_at_a_time_then_its_rates_are_stored(service, version):
    create(service)
    for at, total in [(0, 0), (1, 600), (1, 600), (2, 1500), (3, 300)]:
        write(
            service, entry("hits_total", [total], at), entry("load", [total], at), version=version
        )
    assert stored(service, "hits_total") == [2, 3, 1]
    assert stored(service, "load") == [0, 600, 1500, 300]


@both_versions
def test_when_some_samples_are_unusable_then_the_rest_are_stored(service, client, version):
    create(service)
    series = [
        entry("load", [1, STALE, math.inf, 1e300, 5], host="a"),
        entry("early", [1], at=10**7),
        entry("long", [1], text="x" * 3000),
    ]
    answer = post(client, series, version)
    assert (answer.status_code, answer.headers[WRITTEN]) == (204, "4")
    assert answer.headers["X-Prometheus-Remote-Write-Histograms-Written"] == "0"
    assert (ids(service), stored(service, 'load{host="a"}')) == (['load{host="a"}'], [1, 5])
    assert 'samples_left_out_total{reason="stale marker"} 1.0' in client.get("/metrics").text


def test_when_our_own_series_come_back_or_a_rule_ignores_some_then_they_are_dropped(service):
    create(service, rules=[{"match": {"__name__": "go_*"}, "kind": "ignored"}])
    names = ["aftercast_forecast", "aftercast:score:max", "ALERTS", "go_threads", "erased", "load"]
    erasure.erase_series(service, "c", "erased", block=True)
    assert write(service, *(entry(name, [1], metric="up") for name in names[:4])).samples == 4
    assert write(service, *(entry(name, [1]) for name in names)).samples == 6
    assert ids(service) == ["load"]


def test_when_a_rule_states_the_kind_then_it_beats_the_name_and_the_declared_type(service):
    kinds = {"sent": "counter", "open_count": "gauge"}
    create(service, rules=[{"match": {"__name__": n}, "kind": kind} for n, kind in kinds.items()])
    write(service, *(entry(name, [300, 900]) for name in kinds), types={"sent": "gauge"})
    assert (stored(service, "sent"), stored(service, "open_count")) == ([2], [300, 900])


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_when_types_come_late_then_young_series_start_afresh_on_any_replica(open_service, clock):
    clock(2)
    service, replica = open_service(), open_service()
    create(service)
    write(service, entry("sent", [9e9, 9e9]), entry("open_count", [4, 5]))
    write(service, types={"sent": "counter", "open_count": "gauge"})
    write(replica, entry("sent", [9e9, 9e9 + 600], 2), entry("open_count", [7], 2))
    write(service, entry("open_count", [8], 3))
    assert (stored(service, "sent"), stored(service, "open_count")) == ([2], [7, 8])


def test_when_an_old_series_changes_its_kind_then_its_readings_stay(service):
    create(service)
    write(service, entry("open_count", [0, 600]))
    write(service, entry("open_count", [7], 2), types={"open_count": "gauge"})
    assert stored(service, "open_count") == [2, 7]


@both_versions
def test_when_an_import_knew_the_kind_then_the_name_does_not_overturn_it(service, version):
    create(service)
    send(service, timed("sent", [0, STEP], [0, 600], counter=True), timed("open_count", [0], [4]))
    write(service, entry("sent", [1500], 2), entry("open_count", [5], 1), version=version)
    assert (stored(service, "sent"), stored(service, "open_count")) == ([2, 3], [4, 5])


def test_when_labels_churn_past_the_limit_then_known_series_still_flow(open_service):
    service = open_service(max_live_series=2)
    create(service)
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000") as client:
        post(client, [entry("load", [1])])
        answer = post(client, [*(entry("pod", [1], n=n) for n in "abc"), entry("load", [2], 1)])
    assert (answer.status_code, answer.headers[WRITTEN]) == (413, "2")
    assert "limit of 2 live series" in answer.json()["detail"]
    assert (ids(service), stored(service, "load")) == (["load", 'pod{n="a"}'], [1, 2])


def test_when_a_batch_has_more_series_than_a_request_may_then_all_are_stored(service, monkeypatch):
    monkeypatch.setattr("app.limits.MAX_SERIES_A_REQUEST", 2)
    create(service)
    assert write(service, *(entry(name, [1]) for name in "abcde")).samples == len(ids(service)) == 5


def test_when_the_request_is_wrong_then_the_sender_is_told_not_to_retry(service, client):
    create(service)
    assert post(client, [entry("load", [1])], name="missing").status_code == 404
    assert post(client, [], name="missing").status_code == 404
    assert post(client, [entry("load", [1])], "application/json").status_code == 415
    garbage = client.post(
        "/v1/collections/c/write", content=b"\x05no", headers={"content-type": V1}
    )
    assert garbage.status_code == 422


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    series=st.lists(
        st.tuples(
            st.fixed_dictionaries(
                {"__name__": st.sampled_from(["a", "b_total", "", "é\0"])},
                optional={"x": st.text(max_size=2)},
            ),
            st.lists(
                st.tuples(
                    st.integers(-(2**63), 2**63 - 1) | st.integers(0, 3) | st.just(START * 1000),
                    st.floats() | st.sampled_from([1e30, -1e30]),
                ),
                max_size=4,
            ),
        ),
        max_size=4,
    ),
    version=st.sampled_from([V1, V2]),
)
def test_when_samples_are_anything_at_all_then_a_good_one_beside_them_is_stored(
    service, series, version
):
    create(service)
    erasure.erase_collection(service, "c")
    create(service)
    for _ in range(2):
        write(service, *series, entry("good", [1]), version=version, types={"é\0": "counter"})
    assert stored(service, "good") == [1]


def test_when_an_import_corrects_a_guessed_kind_then_remote_write_keeps_to_it(service):
    create(service)
    write(service, entry("threads_count", [4, 5]), entry("hits", [0, 600]), version=V2)
    send(service, timed("threads_count", [0, STEP], [4, 5]))
    send(service, timed("hits", [-STEP, 0, STEP], [0, 0, 600], counter=True))
    write(service, entry("threads_count", [6], 2), entry("hits", [1500], 2), version=V2)
    assert (stored(service, "threads_count"), stored(service, "hits")) == ([4, 5, 6], [0, 2, 3])


def test_when_old_rates_are_filled_in_then_the_series_is_still_a_counter(service):
    create(service)
    write(service, entry("hits_total", [0, 600], 100))
    send(service, timed("hits_total", [0], [1]))
    write(service, entry("hits_total", [1500], 102))
    assert stored(service, "hits_total") == [1, 2, 3]


def test_when_version_2_states_what_the_name_suggests_then_it_beats_the_stored_kind(service):
    create(service)
    write(service, entry("hits", [0, 600]), version=V2, types={"hits": "counter"})
    write(service, entry("hits", [7], 2), version=V2, types={"hits": "gauge"})
    assert stored(service, "hits") == [2, 7]


def test_when_version_2_states_no_type_then_what_version_1_declared_serves(service):
    create(service)
    write(service, types={"threads_count": "gauge", "hits": "gauge"})
    series = entry("threads_count", [4, 5]), entry("hits", [0, 600])
    write(service, *series, version=V2, types={"hits": "counter"})
    assert (stored(service, "threads_count"), stored(service, "hits")) == ([4, 5], [2])


@pytest.mark.parametrize("kinds", [("gauge", "counter"), ("counter", "gauge", "counter")])
def test_when_a_counter_family_has_a_gauges_name_then_the_gauge_stays_one(service, kinds):
    create(service)
    for kind in kinds:
        write(service, types={"heap": kind})
    write(service, entry("heap", [4, 5]), entry("heap_total", [0, 600]))
    assert (stored(service, "heap"), stored(service, "heap_total")) == ([4, 5], [2])


def test_when_an_exporter_corrects_a_totals_type_then_it_becomes_a_counter(service):
    create(service)
    for kind in ("gauge", "counter"):
        write(service, types={"hits_total": kind})
    write(service, entry("hits_total", [0, 600]))
    assert stored(service, "hits_total") == [2]


def test_when_a_metrics_name_needs_quotes_then_its_declared_type_still_serves(service):
    create(service)
    write(service, types={"http.hits": "counter"})
    write(service, entry("http.hits", [0, 600]))
    assert stored(service, '{"http.hits"}') == [2]


def scrape_counter(service, samples, *, together=False, version=V1):
    """`samples` are seconds after START, and totals."""
    points = [((START + second) * 1000, total) for second, total in samples]
    for batch in [points] if together else [[point] for point in points]:
        written = write(service, ({"__name__": "hits_total"}, batch), version=version)
        assert written.samples == len(batch)


@pytest.mark.parametrize("with_others", [False, True])
def test_when_a_counter_has_one_sample_ahead_then_no_other_loses_its_rate(
    service, clock, with_others
):
    create(service)
    for at in range(30):
        clock(at + 0.1)
        stray = [(26 * STEP - 1, 1)] if at == 2 else []
        scrape_counter(service, [(at * STEP, at * 600), *stray], together=with_others)
    assert stored(service, "hits_total") == [2] * 29


def test_when_a_senders_clock_stays_ahead_then_its_counters_have_rates(service, clock):
    create(service)
    for at in range(6):
        clock(at)
        scrape_counter(service, [((at + 24) * STEP, at * 600)])
    assert stored(service, "hits_total") == [2] * 5


@both_versions
@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    "resumed",
    [[(30, STALE), (60, 6), (75, 81)], [(7200, 8e6), (7215, 8e6 + 75)]],
    ids=["stale marker", "long gap"],
)
def test_when_a_counter_resumes_then_its_first_sample_has_no_rate(
    service, version, together, resumed
):
    create(service, step=60)
    scrape_counter(service, [(0, 1000), (15, 1075), *resumed], together=together, version=version)
    assert stored(service, "hits_total") == [5, 5]


def test_when_a_counter_is_scraped_less_often_than_the_step_then_it_has_rates(service):
    create(service, step=60)
    scrape_counter(service, [(600 * at, 3000 * at) for at in range(5)])
    assert stored(service, "hits_total") == [5] * 4


def test_when_a_new_series_is_only_a_stale_marker_then_it_takes_no_room(open_service):
    service = open_service(max_live_series=1)
    create(service)
    write(service, entry("gone", [STALE]), entry("a", [1]), entry("b", [1]))
    assert ids(service) == ["a"]
