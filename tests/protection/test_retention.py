import time

import numpy as np
import pytest
from sqlalchemy import select

from app.errors import NotFound
from app.service import archive, catalog, jobs, retention, screening
from app.service.upkeep import Upkeep
from app.store import series as series_store
from app.store import tables
from app.timeline import DAY
from tests.protection.traces import found_in, person
from tests.scenes import CONTEXT, START, STEP, ask, create, run_jobs, send, stepped, stored, timed
from workers import fit

ONE = person("one", 400)


def keep_from(service, slot):
    """Sets the retention at which the slots before this one have expired."""
    create(service, retention=int(time.time()) - (START + slot * STEP) - STEP // 2)


def expire(service):
    with service.reading("c") as (_, collection):
        pass
    return retention.expire_readings(service, collection)


@pytest.fixture(autouse=True)
def exact_cutoff(monkeypatch, request):
    monkeypatch.setattr(fit, "TRAINERS", {})
    if "stride" not in request.node.name:
        monkeypatch.setattr(retention, "STRIDE_SHARE", 1e-9)


def test_when_no_retention_is_set_then_nothing_expires(service):
    create(service)
    send(service, stepped("one", ONE.values))
    assert (expire(service), len(stored(service, "one"))) == (0, 400)


@pytest.mark.parametrize("slot", [1, 77, 399])
def test_when_readings_expire_then_exactly_those_leave_the_disk(service, tmp_path, slot):
    create(service)
    send(service, timed("one", STEP * np.arange(400), ONE.values))
    keep_from(service, slot)
    assert (expire(service), expire(service)) == (1, 0)
    assert stored(service, "one") == ONE.values[slot:].tolist()
    assert found_in(tmp_path, ONE.traces()) == ONE.traces(slice(slot, None))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_when_readings_expire_then_what_was_derived_from_them_goes_too(service):
    create(service)
    old = ask(service, stepped("one", ONE.values[:100]))["forecast_id"]
    new = ask(service, stepped("one", ONE.values))["forecast_id"]
    jobs.request_fit(service, "c")
    run_jobs(service)
    assert screening.screen(service, "c", "one")["series"] == 1
    before = catalog.get_collection(service, "c")["memory"]["windows"]
    keep_from(service, 200)
    expire(service)
    with service.reading("c") as (connection, collection):
        series = catalog.find_series(connection, collection, "one")
        origins = connection.scalars(select(tables.windows.c.origin)).all()
    assert min(origins) - CONTEXT >= series.first_slot
    assert 0 < len(service.learned(collection).memory) < before
    assert series.screen is None
    assert collection.row.erased_at is not None
    assert archive.fetch(service, "c", new)["forecast_id"] == new
    with pytest.raises(NotFound):
        archive.fetch(service, "c", old)


def test_when_readings_expire_then_no_replica_forecasts_from_its_cached_tail(service, open_service):
    create(service)
    send(service, stepped("one", ONE.values))
    replica = open_service()
    assert ask(replica, "one")["observed_fraction"] == 1
    keep_from(service, 390)
    expire(service)
    send(service, stepped("twin", ONE.values[390:], at=390))
    one, twin = ask(replica, "one", "twin")
    np.testing.assert_array_equal(one["quantiles"]["0.9"], twin["quantiles"]["0.9"])


def test_when_every_reading_has_expired_then_upkeep_erases_the_series_and_their_names(
    service, tmp_path
):
    create(service, retention="30d")
    send(service, *(stepped(f"lapsed-{number}", [1, 2]) for number in range(retention.BATCH + 1)))
    Upkeep(service)._round()
    assert catalog.get_collection(service, "c")["series"] == 0
    assert found_in(tmp_path, [b"lapsed-"]) == []


def test_when_expiry_moves_in_strides_then_it_is_never_early_and_at_most_one_late(service):
    create(service, retention=200 * STEP)
    send(service, stepped("one", ONE.values, at=int(time.time() - START) // STEP - 399))
    expire(service)
    assert 200 <= len(stored(service, "one")) <= 212


def counter(name, slots, totals):
    return timed(name, STEP * np.array(slots), totals, counter=True)


def totals_kept(service):
    with service.reading("c") as (connection, collection):
        members = series_store.every(connection, collection.id)
    return {series.name: series.last_counter[1::2] for series in members}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_when_a_counters_totals_expire_then_exactly_those_go(service):
    create(service)
    send(
        service,
        counter("lapsed", [1], [11]),
        counter("fresh", [200], [21]),
        counter("running", [98, 99, 100], [31, 32, 33]),
        counter("slow", [1, 200], [41, 42]),
        counter("resumed", [1, 2, 200], [51, 52, 53]),
    )
    keep_from(service, 100)
    assert (expire(service), expire(service)) == (4, 0)
    assert totals_kept(service) == {"fresh": [21], "running": [33], "slow": [42], "resumed": [53]}
    assert stored(service, "resumed") == []
    send(service, counter("fresh", [201], [21 + STEP]), counter("resumed", [201], [53 + STEP]))
    assert stored(service, "fresh") == stored(service, "resumed") == [1]


def test_when_readings_outlast_a_counters_totals_then_it_stays_a_counter(service):
    create(service)
    send(service, counter("one", [1], [11]), stepped("one", [5], at=200))
    keep_from(service, 100)
    assert (expire(service), expire(service)) == (1, 0)
    assert (totals_kept(service), stored(service, "one")) == ({"one": [None]}, [5])


def test_when_a_slot_is_a_week_then_its_age_counts_from_its_end(service):
    week = 7 * DAY
    create(service, step=week)
    send(service, stepped("one", [3, 5]))
    create(service, step=week, retention=int(time.time()) - (START + week - DAY))
    assert (expire(service), stored(service, "one")) == (0, [3, 5])
    create(service, step=week, retention=int(time.time()) - (START + week + 60))
    assert (expire(service), stored(service, "one")) == (1, [5])
