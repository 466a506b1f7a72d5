import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import InvalidInput, TooLarge, UnsupportedMedia
from app.formats import counters
from app.formats.counters import rates
from app.formats.labels import labels_of, series_id
from app.formats.remote_write import parse
from tests.formats.wire import STALE, V1, V2, compressed, message_v1, message_v2

NOW = 1_700_000_000_000
BOTH = pytest.mark.parametrize(("message", "kind"), [(message_v1, V1), (message_v2, V2)])
texts = st.text('ab_.:"\\\n{},= é', min_size=1, max_size=6)
label_sets = st.dictionaries(st.just("__name__") | texts, texts, min_size=1, max_size=4)


def test_when_labels_make_an_id_then_it_is_their_sorted_selector():
    assert series_id({"job": 'a"b', "__name__": "up", "env": "x", "pod": ""}) == (
        r'up{env="x",job="a\"b"}'
    )
    assert series_id({"__name__": "http.requests", "a.b": "c"}) == '{"http.requests","a.b"="c"}'


@given(label_sets)
def test_when_an_id_is_taken_apart_then_its_labels_come_back(labels):
    assert labels_of(series_id(labels)) == labels


@pytest.mark.parametrize("id", ["", "ward 3", 'up{b="1",a="2"}', "up{", 'up{a="1"} ', "a/b"])
def test_when_an_id_is_no_label_set_then_it_has_no_labels(id):
    assert labels_of(id) is None


def rates_of_one(times, totals, previous):
    return rates(
        np.zeros(len(times), int),
        np.array(times),
        np.array(totals, float),
        previous,
        step_ms=15_000,
    )


def test_when_a_counter_resets_then_its_rate_counts_from_zero():
    values, newest = rates_of_one([0, 10_000, 15_000, 20_000], [100, 150, np.nan, 20], {})
    np.testing.assert_array_equal(values, [np.nan, 5, np.nan, 2])
    assert newest == {0: (0, 100, 10_000, 150, 20_000, 20)}


@pytest.mark.parametrize("previous", [{0: (2000, 4.0)}, {0: (9000, 50.0)}])
def test_when_a_counter_is_sent_again_or_late_then_no_rate_changes(previous):
    values, newest = rates_of_one([0, 1000, 2000], [0, 3, 4], previous)
    np.testing.assert_array_equal(values, [np.nan, 3, 1])
    assert newest[0][-2:] == previous[0]


def test_when_a_counter_is_slower_than_the_step_then_no_interval_is_a_gap():
    seconds = np.array([0, 300, 600, 615, 900, 1200])
    found, _ = rates(np.zeros(6, np.int64), 1000 * seconds, 2.0 * seconds, {}, step_ms=60_000)
    assert found[1:].tolist() == [2] * 5


def test_when_counters_are_interleaved_then_each_has_its_own_rates():
    counter, times = np.array([1, 0, 1, 0]), np.array([1000, 1000, 2000, 2000])
    values, newest = rates(counter, times, np.array([50.0, 1, 57, 3]), {1: (0, 40.0)})
    np.testing.assert_array_equal(values, [10, np.nan, 7, 2])
    assert newest == {0: (1000, 1, 2000, 3), 1: (0, 40, 1000, 50, 2000, 57)}


@given(
    st.lists(
        st.tuples(st.sampled_from([15, 60, 7200]), st.integers(0, 50) | st.just(counters.STALE)),
        min_size=1,
        max_size=12,
    ),
    st.integers(0, 12),
)
def test_when_a_counter_comes_in_two_batches_then_the_rates_are_the_same(samples, cut):
    intervals, totals = zip(*samples, strict=True)
    times = np.cumsum(intervals) * 1000
    early, previous = rates_of_one(times[:cut], totals[:cut], {})
    late, _ = rates_of_one(times[cut:], totals[cut:], previous)
    np.testing.assert_array_equal([*early, *late], rates_of_one(times, totals, {})[0])


@BOTH
@given(st.lists(st.tuples(label_sets, st.integers(0, 5), st.floats(-1e30, 1e30)), max_size=8))
def test_when_samples_are_written_then_each_series_has_its_own_in_order(message, kind, samples):
    expected = {}
    for labels, offset, value in samples:
        expected.setdefault(series_id(labels), {})[NOW + offset] = value
    body = message([(labels, [(NOW + offset, value)]) for labels, offset, value in samples])
    found = parse(compressed(body), kind, {}).series
    assert {s.id: list(zip(s.times, s.values, strict=True)) for s in found} == {
        id: sorted(points.items()) for id, points in expected.items()
    }


@BOTH
def test_when_some_samples_are_unusable_then_they_spoil_no_other(message, kind):
    points = [(NOW, STALE), (NOW + 1, math.inf), (NOW + 2, 7), (NOW * 1000, 1), (NOW + 3, math.nan)]
    bad_labels = [{}, {"a": b"\xff"}, {"a": "x" * 3000}, {"a": "\0"}]
    series = [({"__name__": "up"}, points), *((labels, [(NOW, 1)]) for labels in bad_labels)]
    write = parse(compressed(message(series)), kind, {})
    [up] = write.series
    assert (up.id, up.values.tobytes()) == ("up", np.array([counters.STALE, 7]).tobytes())
    assert write.skipped == {
        "stale marker": 1,
        "no finite value": 2,
        "dated in the future": 1,
        "labels missing, malformed or too long": 4,
    }


def counters_in(write):
    return {series.id for series in write.series if series.counter}


NAMES = ["a_total", "threads_count", "faults", "rpc", "rpc_sum"]
SERIES = [({"__name__": name}, [(NOW, 1)]) for name in NAMES]
TYPES = {"threads_count": "gauge", "faults": "counter", "rpc": "summary"}


def test_when_types_come_late_in_version_1_then_the_name_serves_until_then():
    body = compressed(message_v1(SERIES))
    assert counters_in(parse(body, V1, {})) == {"a_total", "threads_count", "rpc_sum"}
    known = parse(compressed(message_v1([], TYPES)), V1, {}).counters
    assert counters_in(parse(body, V1, known)) == {"a_total", "faults", "rpc_sum"}


def test_when_types_come_with_the_series_in_version_2_then_they_decide():
    body = compressed(message_v2(SERIES, TYPES | {"rpc_sum": "summary"}))
    assert counters_in(parse(body, V2, {})) == {"a_total", "faults", "rpc_sum"}


@pytest.mark.parametrize(
    ("body", "kind", "error"),
    [
        (compressed(message_v2(SERIES)), V1, UnsupportedMedia),
        (compressed(message_v1(SERIES)), V2, UnsupportedMedia),
        (compressed(b""), "application/json", UnsupportedMedia),
        (compressed(b""), V1 + ";proto=io.prometheus.write.v3.Request", UnsupportedMedia),
        (message_v1(SERIES), V1, InvalidInput),
        (compressed(message_v1(SERIES)[:-3]), V1, InvalidInput),
        (b"\xff\xff\xff\xff\x07", V1, TooLarge),
        (compressed(b"\x0a\x00" * 100_001), V1, TooLarge),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_when_a_body_is_bad_then_the_error_is_the_senders(body, kind, error):
    with pytest.raises(error):
        parse(body, kind, {})
