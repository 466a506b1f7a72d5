import itertools
import time

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.errors import Conflict, InvalidInput, TooLarge
from app.service import catalog, observe
from app.service.segments import Segment
from tests.scenes import START, STEP, create, send, stepped, stored, timed

NAMES = (f"s{number}" for number in itertools.count())
reusing_the_service = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_when_values_come_late_again_or_revised_then_each_slot_has_its_latest(service):
    create(service)
    for at, values in [(2, [3, 4]), (0, [1, 2]), (2, [3, 4]), (1, [9, None])]:
        send(service, stepped("a", values, at))
    assert stored(service, "a") == [1, 9, 3, 4]


@pytest.mark.parametrize(
    ("aggregate", "wanted"), [("mean", 4), ("max", 7), ("min", 2), ("last", 3)]
)
def test_when_scrapes_share_a_slot_then_they_combine_in_any_order(service, aggregate, wanted):
    create(service, aggregate=aggregate)
    for second, value in [(45, 3), (15, 100), (30, 7), (15, 2), (30, 7)]:
        send(service, timed("a", [second], [value]))
    assert stored(service, "a") == [wanted]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("phase", [0, 1, 75, 150, 299])
def test_when_a_sensor_jitters_then_it_fills_one_slot_a_step(service, phase, together):
    create(service)
    seconds = phase + STEP * np.arange(70) + np.random.default_rng(0).integers(-3, 4, 70)
    for part in [slice(None)] if together else [slice(i, i + 1) for i in range(70)]:
        send(service, timed("a", seconds[part], np.arange(70)[part]))
    readings = catalog.get_readings(service, "c", "a")
    assert readings["values"].tolist() == list(range(70))
    times = np.array([text[:-1] for text in readings["timestamps"]], "M8[s]")
    assert set(np.diff(times).astype(int)) == {STEP}


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_when_sensors_overlap_then_the_newer_wins_whatever_came_first(service, order):
    create(service)
    uploads = [
        timed("a", [100, 400], [60, 60], source="old"),
        timed("a", [1000, 1300], [60, 60], source="old"),
        timed("a", [730, 1030, 1330], [110, 110, 110], source="new"),
    ]
    for place in order:
        send(service, uploads[place])
    assert stored(service, "a") == [60, 60, 110, 110, 110]


@pytest.mark.parametrize("source", [None, "sensor"])
def test_when_a_value_is_given_for_a_slot_then_it_replaces_the_scrapes(service, source):
    create(service)
    send(service, timed("a", [100, 130], [1, 2], source=source))
    send(service, stepped("a", [9], source=source))
    assert stored(service, "a") == [9]
    send(service, timed("a", [160], [5], source=source))
    assert stored(service, "a") == [5]


segments = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.integers(0, 40),
        st.none() | st.sampled_from([100, 150, 200]),
        st.sampled_from([None, "x"]),
        st.integers(0, 10**6),
    ),
    min_size=1,
    max_size=12,
)


@reusing_the_service
@given(segments)
def test_when_segments_share_a_request_then_the_result_is_as_one_by_one(service, drawn):
    create(service)
    together, apart = ([next(NAMES) for _ in range(3)] for _ in range(2))

    def build(names):
        return [stepped(name, [0], at=-1) for name in names] + [
            stepped(names[who], [value + i / 16], slot, source=source)
            if second is None
            else timed(names[who], [slot * STEP + second], [value + i / 16], source=source)
            for i, (who, slot, second, source, value) in enumerate(drawn)
        ]

    send(service, *build(together))
    for segment in build(apart):
        send(service, segment)
    assert [stored(service, name) for name in together] == [stored(service, name) for name in apart]


def test_when_totals_come_in_pieces_then_rates_are_stored_across_a_reset(service):
    create(service)
    for second, total in [(100, 0), (400, 300), (700, 900), (1000, 150)]:
        send(service, timed("a", [second], [total], counter=True))
    assert stored(service, "a") == [1, 2, 0.5]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Segment("b", np.ones(1), start=time.time() + 3e8), "ahead of the clock"),
        (Segment("b", np.ones(1), times=np.array([START * 10**6])), "not milliseconds"),
        (stepped("b", [1e31]), "within"),
        (stepped("b\0", [1]), "NUL"),
    ],
)
def test_when_one_segment_is_bad_then_nothing_is_stored(service, bad, cause):
    create(service)
    with pytest.raises(InvalidInput, match=cause):
        send(service, stepped("a", [1]), bad)
    assert catalog.get_collection(service, "c")["series"] == 0


def test_when_mmol_values_reach_a_mg_dl_collection_then_they_are_refused(service):
    create(service, profile="cgm")
    with pytest.raises(InvalidInput, match="look like mmol/L"):
        send(service, stepped("a", [5.5] * 12))


def test_when_a_delivery_comes_again_then_it_undoes_no_revision(service):
    create(service)
    observe.add_readings(service, "c", [stepped("a", [1])], delivery="first")
    send(service, stepped("a", [2]))
    assert observe.add_readings(service, "c", [stepped("a", [1])], delivery="first").duplicate
    assert stored(service, "a") == [2]


def test_when_live_series_are_at_their_limit_then_only_idle_ones_make_room(
    open_service, monkeypatch
):
    service = open_service(max_live_series=2)
    create(service)
    send(service, stepped("a", [1]), stepped("b", [1]))
    with pytest.raises(TooLarge, match="limit of 2 live series"):
        send(service, stepped("c", [1]))
    monkeypatch.setattr("app.limits.IDLE_SECONDS", -1)
    send(service, stepped("c", [1]))
    assert stored(service, "a") == [1]


def test_when_readings_are_paged_then_each_comes_once(service):
    create(service)
    values = np.arange(20_000.0)
    values[5:9000] = np.nan
    send(service, stepped("a", values))
    page = catalog.get_readings(service, "c", "a", limit=6)
    assert page["values"].tolist() == [0, 1, 2, 3, 4, 9000]
    rest = catalog.get_readings(
        service, "c", "a", start=START + 9001 * STEP, end=START + 9003 * STEP
    )
    assert (rest["timestamps"][0], rest["values"].tolist()) == (page["next"], [9001, 9002])
    newest = catalog.get_readings(service, "c", "a", last=11_001)["values"]
    assert newest.tolist() == [4, *range(9000, 20_000)]


def test_when_a_change_would_misread_readings_then_it_is_refused(service):
    create(service, step=60)
    create(service)
    send(service, stepped("a", [1]))
    with pytest.raises(Conflict, match="step cannot change"):
        create(service, step=60)


@pytest.mark.parametrize("offset", [0, 150, 195, 225, 255, 299])
def test_when_a_start_jitters_anywhere_in_its_slot_then_no_reading_is_lost(service, offset):
    create(service)
    send(service, stepped("a", [-1], at=-1))
    for k in range(12):
        start = START + k * STEP + offset + (-1) ** k
        send(service, Segment("a", np.array([1.0 * k]), start=start))
    assert stored(service, "a") == list(range(-1, 12))


def test_when_a_window_is_resent_with_jitter_then_its_readings_keep_their_slots(service):
    create(service)
    for k in range(8):
        slots = k + np.arange(6)
        send(service, timed("a", slots * STEP + 1 - k % 3, slots))
    assert stored(service, "a") == list(range(13))


def test_when_a_new_sensors_window_begins_with_nulls_then_it_is_still_the_newer(service):
    create(service)
    send(service, stepped("a", [60, 60], at=2, source="old"))
    send(service, stepped("a", [None, None, None, 110], source="new"))
    assert stored(service, "a") == [60, 110]


def test_when_daily_readings_resume_after_the_clocks_change_then_each_keeps_its_day(service):
    create(service, step="1d")
    for day, hours_early in [(0, 0), (1, 1), (6, 1), (7, 1)]:
        midnight = 1_699_920_000 - START + day * 86_400
        send(service, timed("a", [midnight - 3600 * hours_early], [day]))
    days = [text[8:10] for text in catalog.get_readings(service, "c", "a")["timestamps"]]
    assert days == ["14", "15", "20", "21"]
