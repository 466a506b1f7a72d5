import numpy as np
import pytest

from app.correction.blend.evidence import EXPERTS
from app.correction.blend.method import Blend
from app.correction.corrector import pack_corrector
from app.correction.windows import Frame
from app.service import catalog, erasure, growth, jobs
from app.service.upkeep import Upkeep
from app.store import correctors
from tests.scenes import (
    CONTEXT,
    HORIZON,
    ask,
    create,
    install,
    run_jobs,
    send,
    settle_all,
    stepped,
    wave,
    windows_in_memory,
)
from workers import backfill, fit
from workers.stored_examples import load_examples
from workers.training.blend import prior


@pytest.fixture(autouse=True)
def untrained_methods_only(monkeypatch, request):
    if "every_method" not in request.node.name:
        monkeypatch.setattr(fit, "TRAINERS", {})


def fit_now(service, name="c"):
    job = jobs.request_fit(service, name)
    run_jobs(service)
    job = jobs.get(service, job["id"])
    assert job["status"] == "succeeded", job["error"]
    return job["result"]


def test_when_the_backbone_misses_a_period_then_every_method_is_fitted_and_auto_gains(service):
    create(service)
    values = wave(1508)
    send(service, stepped("a", values[:1500]))
    assert set(fit_now(service)["corrector"]["fitted"]) == set(fit.TRAINERS)
    forecast = ask(service, "a", horizon=HORIZON + 2)
    served, frozen = (
        np.abs(curves["point"][:HORIZON] - values[1500:]).mean()
        for curves in (forecast, forecast["frozen"])
    )
    assert served < 0.3 * frozen
    assert forecast["corrected_steps"] == HORIZON
    assert forecast["point"][HORIZON:].tolist() == forecast["frozen"]["point"][HORIZON:].tolist()

    create(service, "borrower", gate_from="c", backbone="other")
    send(service, stepped("b", wave(300, seed=1)), name="borrower")
    fit_now(service, "borrower")
    lent, borrowed = files_of(service, "c"), files_of(service, "borrower")
    assert borrowed["race/gate.ubj"] == lent["race/gate.ubj"]
    assert borrowed["race/gate.json"] == lent["race/gate.json"]


def files_of(service, name):
    with service.reading(name) as (connection, collection):
        return correctors.files(connection, collection.row.corrector_id)


@pytest.mark.sqlite_only
def test_when_few_windows_are_held_out_for_every_method_then_all_judge_the_prior(service):
    create(service)
    values = wave(148, period=11)
    send(service, stepped("a", values[:140]))
    report = fit_now(service)["corrector"]
    assert (report["method"], report["held_out"]) == ("blend", report["windows"])
    assert report["uses_prior"]
    forecast = ask(service, "a")
    served, frozen = (
        np.abs(f["point"] - values[140:]).mean() for f in (forecast, forecast["frozen"])
    )
    assert served < 0.5 * frozen


@pytest.mark.sqlite_only
def test_when_windows_are_too_few_to_train_every_method_then_its_prior_is_still_tried(
    service, monkeypatch
):
    monkeypatch.setattr("workers.training.blend.FEWEST_TO_FIT", 1000)
    create(service)
    send(service, stepped("a", wave(140, period=11)))
    report = fit_now(service)["corrector"]
    assert (report["method"], report["uses_prior"]) == ("blend", True)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("other", ["shapes", "experts"])
def test_when_a_stored_blend_is_outdated_then_frozen_serves_until_every_method_is_refitted(
    service, monkeypatch, other
):
    create(service)
    send(service, stepped("a", wave(140, period=11)))
    narrower = {name: values[:-1] for name, values in prior().items()}
    with monkeypatch.context() as earlier:
        if other == "experts":
            earlier.setattr("app.correction.blend.method.EXPERTS", EXPERTS[::-1])
        files = pack_corrector(
            "blend", {"blend": Blend(narrower if other == "shapes" else prior())}
        )
    install(service, files)
    assert "corrector failed" in ask(service, "a")["evidence"]["reason"]
    Upkeep(service)._round()
    run_jobs(service)
    assert ask(service, "a")["method"] == "blend"


def test_when_nothing_can_be_learned_then_auto_stays_frozen(service):
    create(service)
    send(service, stepped("a", np.random.default_rng(0).normal(size=1500).cumsum()))
    assert fit_now(service)["corrector"]["method"] == "frozen"
    assert "no method beat" in ask(service, "a")["evidence"]["reason"]


def test_when_a_backfill_runs_again_then_only_new_history_costs_anything(service):
    create(service)
    send(service, stepped("a", wave(300)))
    assert fit_now(service)["windows_added"] == 300 - CONTEXT - HORIZON + 1
    assert fit_now(service)["windows_added"] == 0
    send(service, stepped("a", wave(50), at=-50), stepped("a", wave(20), at=300))
    assert fit_now(service)["windows_added"] == 70


def test_when_history_exceeds_the_budget_then_series_share_it_fairly(service, monkeypatch):
    monkeypatch.setattr(backfill, "BUDGET", 100)
    create(service)
    send(service, stepped("long", wave(5000)), stepped("short", wave(CONTEXT + HORIZON + 9)))
    fit_now(service)
    assert windows_in_memory(service) == 100
    erasure.erase_series(service, "c", "long")
    assert windows_in_memory(service) == 10


def test_when_origins_are_spread_then_they_walk_through_the_day():
    origins = backfill.spread(np.arange(288 * 40), 240, Frame(300, 512, 64), 1)
    by_hour = np.bincount(origins % 288 // 12, minlength=24)
    assert 5 <= by_hour.min() <= by_hour.max() <= 15


def test_when_each_series_of_a_fleet_gets_one_window_then_together_they_cover_the_day():
    frame, origins = Frame(300, 512, 64), np.arange(288 * 4)
    chosen = np.concatenate([backfill.spread(origins, 1, frame, key) for key in range(240)])
    assert np.bincount(chosen % 288 // 12, minlength=24).min() >= 5


def test_when_windows_are_read_back_then_no_history_reaches_its_origin(service):
    create(service)
    send(service, stepped("a", np.arange(200)))
    fit_now(service)
    with service.reading("c") as (_, collection):
        examples, _ = load_examples(service, collection, lambda _: None)
    assert [history[-1] + 1 for history in examples.queries.histories] == examples.truth[
        :, 0
    ].tolist()


def test_when_the_backbone_changes_then_the_old_one_serves_until_the_rebuild_ends(service):
    create(service)
    send(service, stepped("a", wave(400)))
    fit_now(service)
    before = windows_in_memory(service)
    assert create(service, backbone="other")["serving"]["backbone"] == "last-value"
    assert ask(service, "a")["method"] != "frozen"
    run_jobs(service)
    assert catalog.get_collection(service, "c")["serving"]["backbone"] == "other"
    assert windows_in_memory(service) == before == service.backbone("other").windows
    assert ask(service, "a")["method"] != "frozen"


def test_when_a_rebuild_is_called_off_then_the_old_memory_still_gets_new_series(service):
    create(service)
    send(service, stepped("a", wave(400)))
    fit_now(service)
    alone = windows_in_memory(service)
    send(service, stepped("b", wave(400)))
    create(service, backbone="other")
    fit.fit(service, "c", lambda done: create(service))
    fit_now(service)
    assert windows_in_memory(service) == 2 * alone


def test_when_the_backbone_changes_then_the_old_ones_losses_guard_nothing(service):
    def guard():
        settle_all(service)
        with service.reading("c") as (connection, collection):
            return catalog.find_series(connection, collection, "a").guard

    create(service)
    values = wave(400 + HORIZON)
    send(service, stepped("a", values[:400]))
    fit_now(service)
    ask(service, "a")
    send(service, stepped("a", values))
    assert guard()
    create(service, backbone="other")
    run_jobs(service)
    send(service, stepped("a", [5], at=401))
    assert guard() is None


def test_when_a_new_corrector_is_worse_then_the_old_stays_unless_it_saw_erased_data(
    service, monkeypatch
):
    create(service)
    values = wave(800)
    send(service, stepped("a", values[:400]), stepped("b", [1]))
    fit_now(service)
    first = catalog.get_collection(service, "c")["corrector"]
    send(service, stepped("a", values))
    monkeypatch.setattr(fit, "UNTRAINED", {})
    assert "stays" in fit_now(service)["outcome"]
    assert catalog.get_collection(service, "c")["corrector"] == first
    erasure.erase_series(service, "c", "b")
    fit_now(service)
    assert catalog.get_collection(service, "c")["corrector"]["method"] == "frozen"


def test_when_history_is_imported_then_a_corrector_comes_without_a_call_to_fit(
    service, monkeypatch
):
    monkeypatch.setattr(growth, "QUIET_SECONDS", 0)
    create(service)
    send(service, stepped("a", wave(400)))
    for _ in range(2):
        with service.reading("c") as (_, collection):
            growth.request_due_job(service, collection)
        run_jobs(service)
    assert [job["kind"] for job in jobs.newest(service, limit=9)] == ["fit", "backfill"]
    assert ask(service, "a")["method"] != "frozen"


@pytest.mark.sqlite_only
def test_when_a_rule_states_a_threshold_then_chances_are_fitted_on_it_too(service):
    rules = [{"match": {"__name__": "cpu"}, "thresholds": {"above": [0.5]}}]
    for name, settings in {
        "ruled": {"rules": rules},
        "stated": {"thresholds": {"above": [0.5]}},
        "plain": {},
    }.items():
        create(service, name, **settings)
        send(service, stepped("cpu", wave(1600)), name=name)
        fit_now(service, name)
    ruled, stated, plain = (
        files_of(service, name)["frozen/crossing.json"] for name in ("ruled", "stated", "plain")
    )
    assert ruled == stated != plain


@pytest.mark.sqlite_only
def test_when_a_fleet_has_more_series_than_the_budget_then_of_every_method_the_blend_wins(
    service, monkeypatch
):
    monkeypatch.setattr(backfill, "BUDGET", 280)
    create(service)
    send(service, *(stepped(f"s{n}", wave(400 + n, seed=n)[n:]) for n in range(300)))
    report = fit_now(service)["corrector"]
    assert (report["windows"], report["method"]) == (280, "blend")
    assert not report["uses_prior"]
    assert "spm" in report["fitted"]
