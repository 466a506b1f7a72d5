from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.correction.keys import KEYS
from app.correction.windows import ANONYMOUS, Frame
from app.memory import index
from app.memory.memory import Memory
from tests.memory.windows import as_records, ask, cut, remember, walks

FRAME = Frame(step=300, context=100, horizon=8)
EXAMPLES = cut(FRAME, walks(0, 6, 400), stride=2)
RECORDS = as_records(EXAMPLES)
EVERY = np.arange(len(EXAMPLES))
QUERIES = cut(FRAME, walks(1, 1, 500), stride=16).queries
each_key = pytest.mark.parametrize("key", ["raw-z", "recent"])


def exact_distances(key, rows, k):
    keys, wanted = KEYS[key](RECORDS.descriptors, FRAME), KEYS[key](QUERIES.descriptors, FRAME)
    distances = ((wanted[:, None] - keys[rows]) ** 2).sum(axis=2)
    distances[RECORDS.ends[rows] > QUERIES.origins[:, None]] = np.inf
    return np.sort(distances, axis=1)[:, :k]


def assert_same(found, other):
    np.testing.assert_equal(asdict(found), asdict(other))


@each_key
def test_when_searched_then_the_nearest_legal_windows_come_first(key):
    found = remember(EXAMPLES).search(QUERIES, key=key, k=40)
    expected = exact_distances(key, EVERY, 40)
    np.testing.assert_allclose(found.distance, expected, rtol=0.03, atol=0.01)
    assert found.count.tolist() == np.isfinite(expected).sum(axis=1).tolist()
    assert {0, 30, 40} <= set(found.count.tolist())


@each_key
def test_when_a_window_ends_at_the_origin_then_it_is_found_and_not_a_second_sooner(key):
    end = RECORDS.ends[5]
    queries = ask(FRAME, [QUERIES.histories[0]] * 2, origins=np.array([end - 1, end]))
    found = remember(EXAMPLES, [5]).search(queries, key=key, k=3)
    assert found.count.tolist() == [0, 1]
    assert found.series.tolist() == [[ANONYMOUS] * 3, [0, ANONYMOUS, ANONYMOUS]]
    assert found.residual[1, 0] == pytest.approx(RECORDS.residual[5])
    assert found.deviation[1].tolist() == [RECORDS.descriptors.deviation[5], 1, 1]
    assert found.magnitude[1].tolist() == [RECORDS.descriptors.magnitude[5], 1, 1]
    assert np.isnan(found.residual[1, 1:]).all()


@each_key
def test_when_empty_then_nothing_is_found(key):
    memory = Memory(FRAME)
    memory.remove(np.array([3]))
    assert not memory.search(QUERIES, key=key, k=5).count.any()
    assert len(memory) == len(memory.ids()) == 0


def test_when_an_id_comes_again_then_its_last_version_stands():
    memory = remember(EXAMPLES, [7])
    memory.warm("recent")
    twice = as_records(EXAMPLES, [7, 7])
    memory.add(replace(twice, residual=np.array([[1.0] * 8, [2.0] * 8])))
    found = memory.search(QUERIES, key="recent", k=2)
    assert memory.ids().tolist() == [7]
    assert found.count[-1] == 1
    assert (found.residual[-1, 0] == 2).all()


@each_key
@given(seed=st.integers(0, 1000))
def test_when_built_by_any_adds_and_removals_then_only_the_contents_matter(key, seed):
    random = np.random.default_rng(seed)
    memory, present = Memory(FRAME), set()
    for turn in range(5):
        added, removed = (random.choice(EVERY, size) for size in (200, 150))
        memory.add(as_records(EXAMPLES, added))
        memory.remove(removed)
        present = (present | set(added)) - set(removed)
        if turn == seed % 5:
            memory.warm(key)
    assert sorted(memory.ids()) == sorted(present)
    assert len(memory) == len(present)
    fresh = remember(EXAMPLES, sorted(present))
    assert_same(memory.search(QUERIES, key=key, k=9), fresh.search(QUERIES, key=key, k=9))


@each_key
def test_when_many_windows_tie_then_the_lowest_ids_win_in_any_order(key):
    size = 601
    copies = as_records(EXAMPLES, np.zeros(size, int))
    memory = Memory(FRAME)
    memory.warm(key)
    memory.add(replace(copies, ids=np.arange(size) + size, series=np.arange(size) + size))
    memory.add(replace(copies, ids=np.arange(size)[::-1], series=np.arange(size)[::-1]))
    assert (memory.search(QUERIES, key=key, k=5).series[1:] == np.arange(5)).all()


@each_key
def test_when_a_query_is_alone_then_it_finds_what_it_finds_in_a_batch(key):
    memory = remember(EXAMPLES)
    together = asdict(memory.search(QUERIES, key=key, k=9))
    for row in range(len(QUERIES)):
        alone = asdict(memory.search(QUERIES.take(np.array([row])), key=key, k=9))
        np.testing.assert_equal(alone, {name: part[[row]] for name, part in together.items()})


@each_key
def test_when_the_memory_outgrows_a_flat_scan_then_old_origins_and_removals_stay_right(
    key, monkeypatch
):
    monkeypatch.setattr(index, "FLAT_UP_TO", 300)
    monkeypatch.setattr(index, "PROBES", 6)
    memory = Memory(FRAME)
    memory.warm(key)
    for rows in np.array_split(EVERY, 5):
        memory.add(as_records(EXAMPLES, rows))
    memory.remove(EVERY[RECORDS.series == 2])
    assert memory._indexes[key].cells > 6

    found = memory.search(QUERIES, key=key, k=40)
    expected = exact_distances(key, EVERY[RECORDS.series != 2], 40)
    assert found.count.tolist() == np.isfinite(expected).sum(axis=1).tolist()
    assert 2 not in found.series
    assert np.isclose(found.distance, expected, rtol=0.05, atol=0.01).mean() > 0.9


def test_when_windows_come_and_go_during_searches_then_every_answer_is_whole():
    memory = remember(EXAMPLES, EVERY[RECORDS.series == 0])
    others = EVERY[RECORDS.series > 0]
    late = QUERIES.take(np.arange(20, 25))

    def churn():
        for rows in np.array_split(np.tile(others, 3), 60):
            memory.add(as_records(EXAMPLES, rows))
            memory.remove(rows[::2])

    def check(key):
        for _ in range(30):
            found = memory.search(late, key=key, k=10)
            assert (found.count == 10).all()
            assert np.isin(found.deviation, RECORDS.descriptors.deviation).all()

    with ThreadPoolExecutor() as pool:
        for task in [pool.submit(churn), *(pool.submit(check, key) for key in KEYS)]:
            task.result()
