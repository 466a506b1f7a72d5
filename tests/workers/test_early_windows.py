import numpy as np
import pytest

from app.service import catalog, erasure, growth, jobs, retention
from tests.scenes import HORIZON, ask, create, run_jobs, send, stepped, wave, windows_in_memory
from workers import fit, stored_examples
from workers.early_windows import YOUNG_FOR
from workers.stored_examples import NOT_STORED, load_examples

CONTEXT, SHORTEST = 256, 64


@pytest.fixture(autouse=True)
def young_collection(service, monkeypatch):
    monkeypatch.setattr(fit, "TRAINERS", {})
    monkeypatch.setattr(growth, "QUIET_SECONDS", 0)
    create(service, context=CONTEXT)


def run_due_jobs(service):
    with service.reading("c") as (_, collection):
        growth.request_due_job(service, collection)
    run_jobs(service)
    return [job["kind"] for job in reversed(jobs.newest(service, limit=9))]


def examples_of(service):
    with service.reading("c") as (_, collection):
        return load_examples(service, collection, lambda _: None)


def test_when_no_series_has_a_full_context_then_a_corrector_comes_by_itself(service):
    with service.reading("c") as (_, collection):
        enough = growth.slots_to_fit(collection.frame)
    values = wave(enough)
    send(service, stepped("a", values[:-20]))
    assert run_due_jobs(service) == ["backfill"]
    send(service, stepped("a", values))
    assert run_due_jobs(service) == ["backfill", "backfill", "fit"]
    assert run_due_jobs(service) == ["backfill", "backfill", "fit"]
    assert catalog.get_collection(service, "c")["corrector"]["held_out"] >= fit.FEWEST_HELD_OUT
    assert windows_in_memory(service) == 0


def test_when_early_windows_show_a_gain_then_it_is_served_and_erasure_takes_it_back(service):
    values = wave(248)
    send(service, stepped("a", values[:240]), stepped("b", wave(50)))
    run_due_jobs(service)
    forecast = ask(service, "a")
    served, frozen = (
        np.abs(f["point"] - values[240:]).mean() for f in (forecast, forecast["frozen"])
    )
    assert served < 0.5 * frozen
    erasure.erase_series(service, "c", "a")
    run_due_jobs(service)
    assert catalog.get_collection(service, "c")["corrector"] is None


def test_when_a_memory_is_topped_up_then_every_origin_comes_once_and_sees_only_its_past(service):
    send(service, stepped("a", np.arange(300)))
    run_due_jobs(service)
    examples, ids = examples_of(service)
    origins = examples.truth[:, 0]
    assert sorted(origins) == list(range(SHORTEST, 300 - HORIZON + 1))
    assert [history[-1] + 1 for history in examples.queries.histories] == origins.tolist()
    assert ((ids == NOT_STORED) == (origins < CONTEXT)).all()


@pytest.mark.parametrize(("enough", "early"), [(100, 100 - 37), (30, 0)])
def test_when_the_memory_has_windows_then_early_ones_only_make_up_what_lacks(
    service, monkeypatch, enough, early
):
    monkeypatch.setattr(stored_examples, "ENOUGH_EXAMPLES", enough)
    send(service, stepped("a", wave(300)), stepped("b", wave(200)))
    run_due_jobs(service)
    _, ids = examples_of(service)
    assert ((ids != NOT_STORED).sum(), (ids == NOT_STORED).sum()) == (37, early)


def test_when_a_series_is_old_then_its_first_readings_are_not_learned_from(service):
    send(service, stepped("a", wave(200)))
    assert examples_of(service) is not None
    send(service, stepped("a", [0], at=YOUNG_FOR * CONTEXT))
    assert examples_of(service) is None


def test_when_the_readings_of_early_windows_expire_then_so_does_the_corrector(service):
    send(service, stepped("a", wave(250)))
    run_due_jobs(service)
    assert catalog.get_collection(service, "c")["corrector"]
    create(service, context=CONTEXT, retention="30d")
    with service.reading("c") as (_, collection):
        pass
    retention.expire_readings(service, collection)
    assert catalog.get_collection(service, "c")["corrector"] is None


def test_when_a_new_corrector_is_worse_on_later_early_windows_then_the_old_stays(
    service, monkeypatch
):
    create(service, context=512)
    values = wave(500)
    send(service, stepped("a", values[:400]))
    run_due_jobs(service)
    first = catalog.get_collection(service, "c")["corrector"]
    assert first["method"] == "tile"
    monkeypatch.setattr(fit, "UNTRAINED", {})
    send(service, stepped("a", values))
    assert run_due_jobs(service).count("fit") == 2
    assert catalog.get_collection(service, "c")["corrector"] == first


def test_when_a_grown_series_is_erased_then_young_ones_after_it_still_get_a_fit(service):
    send(service, stepped("grown", wave(500)))
    run_due_jobs(service)
    erasure.erase_series(service, "c", "grown")
    run_due_jobs(service)
    send(service, stepped("young", wave(200)))
    run_due_jobs(service)
    assert catalog.get_collection(service, "c")["corrector"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("apart", "served"), [(0, "frozen"), (7, "tile")])
def test_when_a_trial_is_brief_then_series_that_move_together_count_as_one(service, apart, served):
    members = [wave(150 + apart * n, seed=n)[apart * n :] for n in range(12)]
    send(service, *(stepped(f"s{n}", values) for n, values in enumerate(members)))
    run_due_jobs(service)
    corrector = catalog.get_collection(service, "c")["corrector"]
    assert corrector["trials"]["tile"]["gain"] > 0.5
    assert corrector["method"] == served
