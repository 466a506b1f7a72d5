from itertools import combinations

import numpy as np
import pytest
from scipy.special import xlogy

from app.correction.quantiles import MEDIAN
from app.correction.spm import Spm, payload
from app.correction.symbols import GAP, bottleneck, mean_future
from app.correction.windows import Frame
from tests.memory.windows import ask, cut, walks
from workers.training.examples import split_in_time
from workers.training.spm import train_spm

NAN = np.nan


def future_of(symbols, horizon, gaps=()):
    """Each value is its own slot number, so a payload shows which slots were averaged."""
    values = np.arange(len(symbols), dtype=float)
    symbols = np.array(symbols)
    values[list(gaps)], symbols[list(gaps)] = NAN, GAP
    return mean_future(values, symbols, horizon).tolist()


def test_when_the_state_was_seen_then_its_futures_are_averaged():
    symbols = [0, 1, 2, 4, 4, 0, 1, 2, 3, 3, 0, 1, 2]
    assert future_of(symbols, 2) == [(3 + 8) / 2, (4 + 9) / 2]
    assert future_of(symbols, 2, gaps=[4]) == [(3 + 8) / 2, 9]


def test_when_a_future_is_not_yet_whole_then_it_waits_for_its_outcome():
    symbols = [0, 1, 2, 4, 4, 0, 1, 2, 0, 1, 2]
    assert future_of(symbols, 4) == [3, 4, 5, 6]
    assert future_of([*symbols, 0, 1, 2], 4) == [5.5, 6.5, 7.5, 8.5]


def test_when_the_state_is_new_then_the_nearest_seen_one_serves():
    assert future_of([0, 0, 0, 2, 3, 4, 0, 0, 2, 4, 4], 2) == [6, 7]  # 2 4 4 is one from 2 3 4


def test_when_the_state_has_a_gap_then_its_other_symbols_decide():
    assert future_of([0, 1, 2, 4, 4, 4, 0, 1, 2], 1, gaps=[7]) == [3]


@pytest.mark.parametrize("history", [[1.0], [1.0, 2, 3, 4], [NAN] * 30, [*range(30), *[NAN] * 3]])
def test_when_no_state_has_a_future_then_there_is_no_payload(history):
    assert np.isnan(payload(np.array(history), 2)).all()


@pytest.mark.parametrize("seed", range(3))
def test_when_grades_are_grouped_then_no_other_cut_tells_more_about_the_next(seed):
    joint = np.random.default_rng(seed).integers(0, 9, (8, 8)) ** 2

    def information(starts):
        grouped = np.add.reduceat(joint, starts)
        return xlogy(grouped, grouped / grouped.sum(axis=1, keepdims=True)).sum()

    best = max(((0, *cuts) for cuts in combinations(range(1, 8), 4)), key=information)
    assert tuple(np.flatnonzero(np.diff(bottleneck(joint, 5), prepend=-1))) == best


@pytest.mark.parametrize(("level", "unit"), [(0, 1), (1e12, 1), (0, 1e-12)])
def test_when_a_pattern_repeats_then_the_payload_continues_it(level, unit):
    history = level + unit * np.tile([0, 1, 2, 3, 4, 2, 2], 200)
    assert (payload(history, 9) - level) / unit == pytest.approx([0, 1, 2, 3, 4, 2, 2, 0, 1])


def test_when_the_projection_is_the_identity_then_the_gate_mixes_frozen_and_payload():
    weights = {
        "inner": np.zeros((2, 4)),
        "inner_bias": np.zeros(4),
        "outer": np.zeros((4, 2)),
        "outer_bias": np.zeros(2),
        "shared_gate": np.zeros(1),
        "own_gates": np.log([3.0]),
    }
    spm = Spm.from_files(Spm(weights, series=np.array([7])).to_files())
    pattern = np.tile([0, 4, 8], 20)
    queries = ask(Frame(300, 3, 2), [pattern, pattern, [5] * 60], series=np.array([7, 9, 7]))
    correction = spm.correct(queries, library=None)
    # Frozen is 8, 8 and the payload 0, 4. Series 7 has a gate of 3/4, any other of 1/2.
    np.testing.assert_allclose(correction.quantiles[:, MEDIAN], [[2, 5], [4, 6], [5, 5]])
    np.testing.assert_allclose(
        np.diff(correction.quantiles, axis=1), np.diff(queries.frozen, axis=1)
    )
    assert correction.applied.tolist() == [True, True, False]


def test_when_trained_then_a_periodic_series_opens_its_gate_more_than_a_walk():
    noise = np.random.default_rng(0).normal(0, 0.05, 2000)
    values = np.vstack([np.sin(2 * np.pi * np.arange(2000) / 48) + noise, walks(1, 1, 2000)])
    examples = cut(Frame(300, 12, 24), values, stride=5)
    split = split_in_time(examples.queries)
    trained = train_spm(examples, split, None, lambda share: None)
    wave_gate, walk_gate = trained.method.gates(np.array([0, 1]))
    assert wave_gate > 2 * walk_gate

    held_out = examples.take(split.held_out)
    spm, frozen = (
        ((held_out.truth - quantiles[:, MEDIAN])[held_out.queries.series == 0] ** 2).mean()
        for quantiles in (trained.held_out.quantiles, held_out.queries.frozen)
    )
    assert spm < 0.5 * frozen


def test_when_there_is_too_little_to_fit_then_nothing_is_trained():
    examples = cut(Frame(300, 12, 24), walks(1, 1, 60))
    assert train_spm(examples, split_in_time(examples.queries), None, lambda share: None) is None
