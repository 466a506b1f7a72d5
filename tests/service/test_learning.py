import time

import numpy as np
import pytest

from app.correction.corrector import pack_corrector
from app.correction.quantiles import PROBITS
from app.service import calibrating, catalog, erasure, exclusions, growth, scores, screening
from app.service.upkeep import Upkeep
from app.store import collections, forecasts, series
from tests.scenes import (
    CONTEXT,
    HORIZON,
    START,
    STEP,
    ask,
    create,
    install,
    send,
    settle_all,
    stepped,
    wave,
    windows_in_memory,
)

FLAT = np.tile([9.0, 11.0], CONTEXT // 2)


def remember(service, outcome, name="a"):
    ask(service, stepped(name, FLAT))
    send(service, stepped(name, outcome, at=CONTEXT))
    return windows_in_memory(service)


def by_race_tf(service, origin=100):
    query = stepped("probe", FLAT, at=origin - CONTEXT)
    return ask(service, query, method="race-tf", store=False)


def test_when_an_outcome_comes_in_parts_and_is_revised_then_the_residual_follows(service):
    create(service)
    assert remember(service, [12] * 5) == 0
    send(service, stepped("a", [12] * 3, at=CONTEXT + 5))
    assert windows_in_memory(service) == 1
    assert by_race_tf(service)["point"] == pytest.approx(12)
    send(service, stepped("a", [13] * HORIZON, at=CONTEXT))
    assert windows_in_memory(service) == 1
    assert by_race_tf(service)["point"] == pytest.approx(13)


def test_when_a_window_is_not_over_by_the_origin_then_it_is_no_evidence(service):
    create(service)
    remember(service, [12] * HORIZON)
    found = [
        by_race_tf(service, CONTEXT + HORIZON + late)["evidence"]["neighbors"] for late in (-1, 0)
    ]
    assert found == [0, 1]


def test_when_the_service_restarts_then_its_memory_returns_without_the_backbone(open_service):
    first = open_service()
    create(first)
    remember(first, [12] * HORIZON)
    second = open_service()
    assert by_race_tf(second)["point"] == pytest.approx(12)
    assert second.backbone("last-value").windows == 1


def test_when_a_series_is_erased_then_no_replica_has_its_windows(open_service):
    one, other = open_service(), open_service()
    create(one)
    remember(one, [12] * HORIZON)
    assert by_race_tf(other)["method"] == "race-tf"
    erasure.erase_series(one, "c", "a")
    assert by_race_tf(other)["evidence"]["neighbors"] == 0


def test_when_a_series_asks_at_every_step_then_windows_are_admitted_at_a_stride(service):
    create(service, horizon=64)
    values = wave(200)
    send(service, stepped("a", values[:20]))
    for at in range(20, 62):
        ask(service, stepped("a", values[at : at + 1], at))
    send(service, stepped("a", values))
    assert windows_in_memory(service) == len(range(CONTEXT, 63, 5))


def test_when_the_memory_is_over_its_cap_then_it_is_cut_back(service):
    create(service, memory_cap=3)
    for name in "abcde":
        remember(service, [12] * HORIZON, name)
    growth.evict(service, "c")
    assert 0 < windows_in_memory(service) <= 3
    assert by_race_tf(service)["evidence"]["neighbors"] == windows_in_memory(service)


def test_when_outcomes_arrive_then_each_forecast_is_scored_once_on_observed_steps(service):
    create(service)
    for _ in range(2):
        ask(service, stepped("a", FLAT))
    send(service, stepped("a", [13, None, 15], at=CONTEXT))
    partly = scores.scores(service, "c")
    assert (partly["forecasts"], partly["served"]["mse"], partly["persistence"]["mae"]) == (
        1,
        10,
        3,
    )
    send(service, stepped("a", [12] * HORIZON, at=CONTEXT))
    settle_all(service)
    whole = scores.scores(service, "c", "a")
    assert (whole["forecasts"], whole["frozen"]["mse"], whole["served"]["coverage80"]) == (1, 1, 1)


def test_when_a_range_is_excluded_afterwards_then_it_is_a_gap_everywhere(service):
    create(service)
    remember(service, [12] * 4 + [500] * 4)
    starts = START + (CONTEXT + 4) * STEP
    added = exclusions.exclude(
        service, "c", starts=starts, ends=starts + 4 * STEP, series_name=None, reason=""
    )
    assert windows_in_memory(service) == 0
    assert scores.scores(service, "c")["served"]["mse"] == 1
    assert ask(service, "a", store=False)["point"][0] == 12
    exclusions.include(service, "c", added["id"])
    assert ask(service, "a", store=False)["point"][0] == 500


def test_when_the_correction_loses_on_a_series_then_it_fades_out_and_later_returns(service):
    create(service)
    install(service, pack_corrector("race-tf", {}))
    for name in range(200):
        ask(service, stepped(f"rises{name}", FLAT), store=True)
    send(service, *(stepped(f"rises{name}", [14] * HORIZON, CONTEXT) for name in range(200)))
    windows_in_memory(service)

    def live_through(outcome, spans, since):
        for span in range(since, since + spans):
            # A short record keeps these windows out of the memory, so the shift stays the same.
            forecast = ask(service, stepped("b", FLAT[:16], at=100 * span))
            send(service, stepped("b", [outcome] * HORIZON, at=100 * span + 16))
            settle_all(service)
        return forecast

    assert live_through(11, 1, since=1)["method"] == "race-tf"
    faded = live_through(11, 8, since=2)
    assert (faded["method"], faded["point"][0]) == ("frozen", 11)
    assert "losing" in faded["evidence"]["reason"]
    assert live_through(14, 24, since=10)["method"] == "race-tf"


@pytest.mark.parametrize(("excluded_until", "is_guarded"), [(101, True), (2000, False)])
def test_when_a_range_is_excluded_then_the_guard_forgets_only_its_losses(
    service, excluded_until, is_guarded
):
    create(service)
    install(service, pack_corrector("race-tf", {}))
    for name in range(200):
        ask(service, stepped(f"rises{name}", FLAT))
    send(service, *(stepped(f"rises{name}", [14] * HORIZON, CONTEXT) for name in range(200)))
    windows_in_memory(service)
    for at in range(100, 1000, 100):
        ask(service, stepped("b", FLAT[:16], at=at))
        send(service, stepped("b", [11] * HORIZON, at=at + 16))
    settle_all(service)
    ends = START + excluded_until * STEP
    exclusions.exclude(service, "c", starts=START, ends=ends, series_name="b", reason="")
    settle_all(service)
    with service.reading("c") as (connection, collection):
        [found] = series.by_names(connection, collection.id, ["b"])
    assert (found.guard and found.guard["weight"]) == (0 if is_guarded else None)


def test_when_calibration_comes_from_later_outcomes_then_an_old_origin_does_not_use_it(service):
    create(service)
    remember(service, [12] * HORIZON)
    install(service, pack_corrector("race-tf", {}))
    calibration = {"probits": (1.5 * PROBITS).tolist(), "through": START + 200 * STEP}
    with service.writing("c") as (connection, collection):
        collections.change(connection, collection.id, calibration=calibration)
    before, after = (
        ask(service, stepped("b", FLAT, at=origin - CONTEXT), store=False)["quantiles"]["0.9"][0]
        - 12
        for origin in (199, 200)
    )
    assert after == pytest.approx(1.5 * before, rel=1e-3)


def band_after_misses(service, *, steps_in, at=100, late=0, others=lambda: None, **options):
    """The 80% band's upper half, once forty series have missed theirs by far for `steps_in`."""
    create(service)
    ask(service, stepped("a", FLAT, at=at - 100))
    send(service, stepped("a", [12] * HORIZON, at=at - 100 + CONTEXT))
    settle_all(service)
    install(service, pack_corrector("race-tf", {}))
    others()
    names = [f"s{n}" for n in range(40)]
    ask(service, *(stepped(name, FLAT, at=at - CONTEXT) for name in names), **options)
    send(service, *(stepped(name, [14.5] * steps_in, at=at) for name in names))
    settle_all(service)
    calibrating.calibrate(service, "c")
    forecast = ask(service, stepped("b", FLAT, at=at + steps_in - late - CONTEXT), store=False)
    return (forecast["quantiles"]["0.9"][0] - forecast["point"][0]) / PROBITS[-3]


@pytest.mark.parametrize(
    ("steps_in", "horizon", "at"),
    [(7, 8, 100), (8, 8, 100), (7, 7, 100), (7, 20, 100), (10, 20, 100), (7, 8, -6_000_000)],
)
def test_when_outcomes_miss_the_bands_then_they_widen_whether_or_not_all_are_in(
    service, steps_in, horizon, at
):
    band = band_after_misses(service, steps_in=steps_in, horizon=horizon, at=at)
    assert 1.7 < band < 2.5 / PROBITS[-3]


@pytest.mark.parametrize(("late", "widened"), [(3, True), (4, False)])
def test_when_a_live_series_is_a_few_readings_behind_then_it_is_calibrated(service, late, widened):
    assert (band_after_misses(service, steps_in=HORIZON, late=late) > 1.01) == widened


@pytest.mark.parametrize("steps_in", [7, 8])
def test_when_series_that_miss_are_guarded_off_then_the_bands_of_others_stay(service, steps_in):
    def guard_off():
        send(service, *(stepped(f"s{n}", FLAT, at=100 - CONTEXT) for n in range(40)))
        with service.writing("c") as (connection, collection):
            series.change_all(connection, collection.id, guard={"weight": 0, "through": START})

    band = band_after_misses(service, steps_in=steps_in, others=guard_off)
    assert band == pytest.approx(1, abs=0.01)


def test_when_other_series_stall_or_run_ahead_then_calibration_goes_on(service, monkeypatch):
    now = (int(time.time()) - START) // STEP

    def others():
        for name, at in [*((f"stalled{n}", now - 40) for n in range(45)), ("ahead", now + 20)]:
            ask(service, stepped(name, FLAT, at=at - CONTEXT))
            send(service, stepped(name, [12, 12], at=at))

    monkeypatch.setattr(calibrating, "MOST_WAITING", 41)
    assert band_after_misses(service, steps_in=7, at=now - 7, others=others) > 1.7


def test_when_readings_come_then_upkeep_calibrates_and_otherwise_not(service, monkeypatch):
    runs, upkeep = [], Upkeep(service)
    monkeypatch.setattr(calibrating, "calibrate", lambda *_: runs.append(1))
    create(service)
    upkeep._round()
    ask(service, stepped("a", FLAT), store=False)
    create(service, memory_cap=999)
    upkeep._round()
    assert not runs
    send(service, stepped("a", [1]))
    upkeep._round()
    assert runs


def test_when_nothing_has_changed_then_calibration_writes_nothing(service):
    band_after_misses(service, steps_in=HORIZON)
    with service.reading("c") as (_, before):
        pass
    calibrating.calibrate(service, "c")
    with service.reading("c") as (_, after):
        assert after.row.version == before.row.version


def test_when_a_method_searches_nothing_then_the_legal_windows_are_still_counted(service):
    create(service)
    remember(service, [12] * HORIZON)
    queries = [stepped("b", FLAT, at=HORIZON + late) for late in (-1, 0)]
    found = [ask(service, one, method="tile", store=False)["evidence"] for one in queries]
    assert [(one["neighbors"], one["kept"]) for one in found] == [(0, 0), (1, 0)]


def test_when_the_corrector_is_damaged_then_frozen_is_served_and_says_so(service):
    create(service)
    install(service, pack_corrector("spm", {}) | {"spm/spm.safetensors": b"damaged"})
    forecast = ask(service, stepped("a", FLAT))
    assert forecast["method"] == "frozen"
    assert "corrector failed" in forecast["evidence"]["reason"]


def test_when_a_screen_covers_readings_after_the_origin_then_a_forecast_does_not_show_it(service):
    create(service)
    send(service, stepped("a", wave(1000)))
    assert screening.screen(service, "c", "a")["period"] == 24
    assert ask(service, "a")["regime"]["period"] == 24
    assert ask(service, stepped("a", [None], at=500))["regime"]["verdict"] == "unknown"


def test_when_the_erasure_deadline_passes_then_the_corrector_is_retired(service, monkeypatch):
    create(service)
    send(service, stepped("a", [1]), stepped("b", [1]))
    install(service, pack_corrector("tile", {}))
    erasure.erase_series(service, "c", "a")
    for deadline, survives in [(3600, True), (-1, False)]:
        monkeypatch.setattr("app.limits.ERASURE_DEADLINE_SECONDS", deadline)
        with service.reading("c") as (_, collection):
            growth.enforce_erasure(service, collection)
        assert bool(catalog.get_collection(service, "c")["corrector"]) == survives


def test_when_an_outcome_comes_after_the_series_went_idle_then_it_still_counts(service):
    create(service)
    ask(service, stepped("a", FLAT))
    with service.writing("c") as (connection, collection):
        series.change_all(connection, collection.id, written_at=0)
    assert windows_in_memory(service) == 0
    assert remember(service, [12] * HORIZON) == 1
    assert scores.scores(service, "c")["forecasts"] == 1


def test_when_a_series_asks_several_times_a_step_then_its_forecasts_live_to_be_scored(service):
    create(service, forecast_cap=2 * HORIZON)
    for at in range(2 * HORIZON):
        for value in range(3):
            ask(service, stepped("a", [value], at))
        settle_all(service)
        with service.reading("c") as (_, collection):
            growth.expire(service, collection)
    with service.database.read() as connection:
        assert len(forecasts.cards(connection, collection.id, limit=99)) == 2 * HORIZON


def test_when_a_series_is_warming_up_then_auto_is_frozen(service):
    create(service)
    remember(service, [12] * HORIZON)
    install(service, pack_corrector("race-tf", {}))
    cold, warm = ask(service, stepped("b", FLAT[:14], at=100), stepped("c", FLAT[:16], at=100))
    assert (cold["status"], cold["method"], warm["method"]) == ("warming_up", "frozen", "race-tf")


def test_when_a_new_sensors_history_covers_scored_slots_then_they_count_once(service):
    create(service)
    ask(service, stepped("a", FLAT, source="old"))
    for source, value, error in [("old", 12, 1), ("new", 14, 3)]:
        send(service, stepped("a", [value] * HORIZON, at=CONTEXT, source=source))
        assert windows_in_memory(service) == 1
        scored = scores.scores(service, "c")
        assert (scored["forecasts"], scored["served"]["mae"]) == (1, error)
