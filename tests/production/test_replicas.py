import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.service import erasure, growth, settle
from benchmarks.ledger import wrong_windows
from tests.scenes import CONTEXT, ask, create, send, settle_all, stepped, stored, timed, wave
from workers.backfill import backfill

STEPS, CAP = 25, 150


def memory_of(replica):
    with replica.reading("c") as (_, collection):
        pass
    return replica.learned(collection, fresh=True).memory


def test_when_two_replicas_write_at_once_then_they_end_with_the_same_memory(open_service):
    replicas = first, second = open_service(), open_service()
    create(first, memory_cap=CAP)
    for name in ("old", "doomed"):
        send(first, stepped(name, wave(150, seed=len(name))))

    def stream(number):
        name, values = f"live{number}", wave(CONTEXT + STEPS, seed=number)
        send(first, stepped(name, values[:CONTEXT]))
        for slot in range(CONTEXT, len(values)):
            writer, reader = replicas[(slot + number) % 2], replicas[(slot + number + 1) % 2]
            send(writer, stepped(name, values[slot : slot + 1], at=slot))
            assert ask(reader, name)["frozen"]["point"][0] == pytest.approx(values[slot], abs=1e-4)

    def revise_and_erase():
        for slot in range(60, 60 + STEPS):
            send(replicas[slot % 2], stepped("old", [slot / 50], at=slot))
        erasure.erase_series(second, "c", "doomed")

    def fill():
        with first.reading("c") as (_, collection):
            pass
        backfill(first, "c", collection.serving, lambda _: None)

    def tend(replica):
        while not all(writer.done() for writer in writers):
            settle.settle(replica, "c")
            growth.evict(replica, "c")
            memory_of(replica)
            time.sleep(0.01)

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(stream, 0), pool.submit(stream, 1)]
        writers += [pool.submit(revise_and_erase), pool.submit(fill)]
        for task in [*writers, *(pool.submit(tend, replica) for replica in replicas)]:
            task.result()
    settle_all(first)

    everyone = [first, second, open_service()]
    ids = [sorted(memory_of(replica).ids()) for replica in everyone]
    assert ids[0] == ids[1] == ids[2] and len(ids[0]) > 50
    query = stepped("probe", wave(CONTEXT, seed=9), at=1000)
    answers = [ask(each, query, method="race-tf", store=False) for each in everyone]
    assert answers[0]["method"] == "race-tf"
    assert answers[0]["point"].tolist() == answers[1]["point"].tolist()
    assert answers[0]["point"].tolist() == answers[2]["point"].tolist()
    assert wrong_windows(first.database) == 0


def test_when_replicas_write_to_one_slot_at_once_then_every_reading_counts(open_service):
    replicas = open_service(), open_service()
    create(replicas[0], profile="cloud")
    send(replicas[0], timed("a", [0, 1], [0, 0]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: send(replicas[n % 2], timed("a", [n], [n * n])), range(2, 42)))
    assert stored(replicas[1], "a") == [sum(n * n for n in range(2, 42)) / 42]


def test_when_replicas_start_at_once_on_an_empty_store_then_all_come_up(open_service):
    with ThreadPoolExecutor(3) as pool:
        replicas = list(pool.map(lambda _: open_service(), range(3)))
    create(replicas[0])
    send(replicas[1], stepped("a", [1, 2]))
    assert stored(replicas[2], "a") == [1, 2]
