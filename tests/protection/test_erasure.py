import contextlib
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import select

from app import limits
from app.errors import NotFound
from app.service import catalog, erasure, exclusions, growth, jobs, nightscout, retention
from app.service.senders import NIGHTSCOUT_TARGETS
from app.service.upkeep import Upkeep
from app.store import collections, scrubs, tables
from tests.protection.traces import found_in, person
from tests.scenes import (
    START,
    STEP,
    ask,
    create,
    run_jobs,
    send,
    settle_all,
    stepped,
    stored,
    timed,
    wave,
)
from workers import fit

GONE, KEPT = person("erased-person-51c7"), person("kept-person-90ab")


def blobs(service, table, column, **matching):
    with service.database.read() as connection:
        found = connection.scalars(select(table.c[column]).filter_by(**matching)).all()
    # A piece, since a long value is split over pages.
    return [blob[16:48] for blob in found if blob]


@pytest.fixture
def traces(service, monkeypatch):
    """Two people go through all that the service does. These are the bytes of the first."""
    monkeypatch.setattr(fit, "TRAINERS", {})
    create(service, profile="cgm")
    for name, values in (GONE, KEPT):
        nightscout.add_target(service, "c", name)
        send(service, stepped(name, values[:100]))
        ask(service, name)
        send(service, timed(name, [STEP * slot for slot in range(100, 120)], values[100:]))
        reason = f"{name} was in hospital"
        exclusions.exclude(service, "c", starts=0, ends=START, series_name=name, reason=reason)
    settle_all(service)
    run_jobs(service)
    jobs.request_fit(service, "c")
    run_jobs(service)
    shapes = blobs(service, tables.windows, "shape", series_id=1)
    forecasts = blobs(service, tables.forecasts, "frozen", series_id=1)
    needles = [GONE.name.encode(), *GONE.traces(), *shapes, *forecasts]
    assert shapes and forecasts
    assert found_in(service.settings.data_dir, needles) == needles
    return needles


@pytest.mark.parametrize("block", [False, True])
def test_when_a_series_is_erased_then_no_file_holds_its_bytes(service, traces, tmp_path, block):
    erasure.erase_series(service, "c", GONE.name, block=block)
    assert found_in(tmp_path, traces) == []
    assert stored(service, KEPT.name) == KEPT.values.tolist()
    assert [target["series"] for target in NIGHTSCOUT_TARGETS.every(service, "c")] == [KEPT.name]


def test_when_a_collection_is_erased_then_no_file_holds_its_bytes(service, traces, tmp_path):
    erasure.erase_collection(service, "c")
    assert found_in(tmp_path, [*traces, KEPT.name.encode(), *KEPT.traces()]) == []


def test_when_a_reader_blocks_the_scrub_then_upkeep_finishes_it_even_after_a_restart(
    service, open_service, traces, tmp_path
):
    with contextlib.closing(sqlite3.connect(service.settings.data_dir / "aftercast.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM series").fetchall()
        erasure.erase_series(service, "c", GONE.name)
    assert found_in(tmp_path, traces)
    Upkeep(open_service())._round()
    assert found_in(tmp_path, traces) == []


@pytest.fixture
def copied(service):
    """People whose rows grew and moved between pages, so that SQLite kept a stale copy of each."""
    create(service)
    random = np.random.default_rng(0)
    people = {f"person-{number:04}": random.normal(size=96) for number in range(300)}
    for first in range(0, 96, 12):
        send(
            service,
            *(
                timed(name, STEP * slots, values[slots])
                for name, values in people.items()
                for slots in [np.arange(first, first + random.integers(1, 13))]
            ),
        )
    service.database.scrub()
    contents = (service.settings.data_dir / "aftercast.db").read_bytes()
    # A reading is stored twice: as its slot's value, and as a sample.
    stale = {
        name: needles
        for name, values in people.items()
        if (needles := [v.tobytes() for v in values[::12] if contents.count(v.tobytes()) > 2])
    }
    if not stale:
        pytest.skip("this SQLite left no stale copy")
    return stale


def test_when_sqlite_kept_stale_copies_then_an_erasure_removes_those_too(service, copied, tmp_path):
    name, needles = next(iter(copied.items()))
    erasure.erase_series(service, "c", name)
    assert found_in(tmp_path, needles) == []


def test_when_the_store_is_large_then_one_later_rewrite_serves_many_erasures(
    service, copied, tmp_path, monkeypatch
):
    monkeypatch.setattr(scrubs, "QUICK_REWRITE_BYTES", 0)
    for name in copied:
        erasure.erase_series(service, "c", name)
    needles = [needle for each in copied.values() for needle in each]
    assert found_in(tmp_path, needles)
    later = time.time() + limits.ERASURE_DEADLINE_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    scrubs.attempt(service.database)
    assert found_in(tmp_path, needles) == []


def test_when_an_id_is_blocked_then_neither_a_backfill_nor_a_new_collection_takes_it(service):
    create(service)
    erasure.erase_series(service, "c", GONE.name, block=True)
    erasure.erase_collection(service, "c")
    create(service)
    receipt = send(service, stepped(GONE.name, [1]), stepped(KEPT.name, [2]))
    assert (receipt.accepted, receipt.blocked) == (1, 1)
    with pytest.raises(NotFound):
        stored(service, GONE.name)


def test_when_a_gate_was_lent_on_then_an_erasure_dooms_every_borrower(service):
    create(service)
    send(service, stepped("a", [1]))
    for name, lender in (("second", "c"), ("third", "second"), ("apart", None)):
        create(service, name, gate_from=lender)
    erasure.erase_series(service, "c", "a")
    with service.database.read() as connection:
        doomed = [row.name for row in collections.every(connection) if row.erased_at]
    assert doomed == ["c", "second", "third"]


def test_when_the_deadline_retires_a_corrector_then_its_files_leave_the_disk(
    service, traces, tmp_path, monkeypatch
):
    with service.database.write() as connection:
        connection.execute(tables.corrector_files.update().values(data=b"fitted-weights-3e1"))
    erasure.erase_series(service, "c", GONE.name)
    assert found_in(tmp_path, [b"fitted-weights-3e1"])
    monkeypatch.setattr(limits, "ERASURE_DEADLINE_SECONDS", 0)
    with service.reading("c") as (_, collection):
        pass
    growth.enforce_erasure(service, collection)
    Upkeep(service)._round()
    assert catalog.get_collection(service, "c")["corrector"] is None
    assert found_in(tmp_path, [b"fitted-weights-3e1"]) == []


def test_when_a_block_finds_no_series_then_the_answer_says_so(service, client):
    create(service)
    send(service, stepped('up{a="1",b="2"}', [1]))

    def block(series):
        return client.delete("/v1/collections/c/series", params={"series": series, "block": True})

    missed = block('up{b="2",a="1"}')
    assert missed.status_code == 200
    assert missed.json().items() >= {"erased": False, "blocked": True}.items()
    assert send(service, stepped('up{b="2",a="1"}', [1])).blocked == 1
    assert block('up{a="1",b="2"}').status_code == 204


def test_when_erasures_land_in_every_fit_then_the_deadline_counts_from_the_last_fits_start(
    service, monkeypatch
):
    monkeypatch.setattr(fit, "TRAINERS", {})
    create(service)
    send(service, stepped("kept", wave(250)), stepped("first", [1]), stepped("second", [1]))
    now, train = time.time(), fit._train
    monkeypatch.setattr(time, "time", lambda: now)

    def train_during_an_erasure(*arguments):
        nonlocal now
        now += 60
        erasure.erase_series(service, "c", "second")
        return train(*arguments)

    def has_corrector():
        with service.reading("c") as (_, collection):
            pass
        growth.enforce_erasure(service, collection)
        return catalog.get_collection(service, "c")["corrector"] is not None

    erasure.erase_series(service, "c", "first")
    began = now = now + limits.ERASURE_DEADLINE_SECONDS
    monkeypatch.setattr(fit, "_train", train_during_an_erasure)
    fit.fit(service, "c", lambda _: None)
    now = began + limits.ERASURE_DEADLINE_SECONDS - 1
    assert has_corrector()
    now += 2
    assert not has_corrector()


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize(
    "lenders", [{"c": "z", "z": "c"}, {"z": "c", "a": "z"}], ids=["cycle", "chain"]
)
@pytest.mark.parametrize("how", ["series", "collection", "expiry"])
def test_when_collections_that_share_a_gate_are_erased_from_at_once_then_neither_fails(
    service, monkeypatch, lenders, how
):
    for name in ("a", "c", "z"):
        create(service, name)
        send(service, stepped("one", [1]), name=name)
    for name in ("a", "c", "z"):
        create(service, name, gate_from=lenders.get(name), retention="30d")
    lock, meeting = collections.lock, threading.Barrier(2)

    def lock_and_let_the_other_catch_up(connection, name):
        row = lock(connection, name)
        with contextlib.suppress(threading.BrokenBarrierError):
            meeting.wait(0.3)
        return row

    def erase(name):
        if how == "series":
            erasure.erase_series(service, name, "one")
        elif how == "collection":
            erasure.erase_collection(service, name)
        else:
            with service.reading(name) as (_, collection):
                pass
            retention.expire_readings(service, collection)

    monkeypatch.setattr(collections, "lock", lock_and_let_the_other_catch_up)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(erase, ["c", "z"]))
    assert [each["name"] for each in catalog.list_collections(service) if each["series"]] == ["a"]
