import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.memory.eviction import choose_evictions, fair_shares


@pytest.mark.parametrize(
    ("counts", "budget", "shares"),
    [
        ([2, 50, 9], 100, [2, 50, 9]),
        ([2, 50, 9], 14, [2, 6, 6]),
        ([2, 50, 9], 15, [2, 7, 6]),
        ([2, 50, 9], 30, [2, 19, 9]),
        ([0, 5, 5, 5], 2, [0, 1, 1, 0]),
        ([], 5, []),
    ],
)
def test_when_a_budget_is_split_then_small_claims_are_met_first(counts, budget, shares):
    assert fair_shares(np.array(counts, int), budget).tolist() == shares


@given(st.lists(st.integers(0, 40), min_size=1, max_size=12), st.integers(0, 200))
def test_when_evicting_then_the_cap_is_met_and_no_series_gives_way_to_a_larger(counts, cap):
    series = np.repeat(np.arange(len(counts)), counts)
    ends, lows, peaks = np.random.default_rng(cap).integers(0, 30, (3, len(series)))
    dropped = choose_evictions(series=series, ends=ends, lows=lows, peaks=peaks, cap=cap)
    left = np.bincount(np.delete(series, dropped), minlength=len(counts))
    assert left.sum() == min(cap, len(series))
    assert (left[left < counts] >= left.max() - 1).all()


def test_when_a_series_is_cut_down_then_it_keeps_its_newest_and_its_extremes():
    lows, peaks = np.full(100, 90.0), np.full(100, 150.0)
    lows[3], peaks[11], lows[20] = 45, 380, np.nan
    dropped = choose_evictions(
        series=np.zeros(100, int), ends=np.arange(100), lows=lows, peaks=peaks, cap=5
    )
    assert np.delete(np.arange(100), dropped).tolist() == [3, 11, 97, 98, 99]


def test_when_there_are_more_series_than_places_then_the_idle_ones_go():
    flat = np.zeros(4)
    ends = np.array([10, 40, 20, 30])
    dropped = choose_evictions(series=np.arange(4), ends=ends, lows=flat, peaks=flat, cap=2)
    assert dropped.tolist() == [0, 2]
