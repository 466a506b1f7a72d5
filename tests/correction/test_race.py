from dataclasses import replace

import numpy as np
import pytest

from app.correction.gate import Race
from app.correction.gate_features import gate_features
from app.correction.quantiles import MEDIAN
from app.correction.race import RaceTf, align, consensus, gather, propose
from app.correction.windows import Frame, Neighbors
from app.memory.memory import Memory
from tests.memory.windows import ask, cut, remember, walks
from workers.training.examples import Examples, split_in_time
from workers.training.race import balanced_weights, best_threshold, train_race

NAN = np.nan


class Given:
    """A library that answers with the same neighbours, whose residuals are in raw units."""

    def __init__(self, residuals, magnitudes):
        size = len(residuals)
        self.neighbors = Neighbors(
            count=np.array([size]),
            distance=np.ones((1, size)),
            residual=np.array([residuals], float) / 2,
            deviation=np.full((1, size), 2.0),
            magnitude=np.array([magnitudes], float),
            series=np.zeros((1, size), int),
        )

    def search(self, queries, *, key, k):
        assert (key, k) == ("raw-z", 60)
        return self.neighbors


def kept_of(residuals, **options):
    return np.flatnonzero(consensus(np.array([residuals], float), **options)[0]).tolist()


def test_when_scales_differ_over_four_times_then_the_ratio_is_clipped():
    neighbors = Given([[2, 4]] * 4, magnitudes=[10, 20, 100, 1]).neighbors
    aligned = align(neighbors, np.array([10.0]))
    np.testing.assert_allclose(aligned[0], [[0.2, 0.4], [0.2, 0.4], [0.08, 0.16], [0.5, 1.0]])


def test_when_a_neighbor_is_displaced_either_way_then_it_is_dropped():
    # The median is 3 and the MAD is 1, so the limit lies 3.7 away.
    assert kept_of([[a, a] for a in (2, 3, 3, 4, 6.6)]) == [0, 1, 2, 3, 4]
    assert kept_of([[a, a] for a in (2, 3, 3, 4, 6.8)]) == [0, 1, 2, 3]
    assert kept_of([[a, a] for a in (2, 3, 3, 4, -0.8)]) == [0, 1, 2, 3]


def test_when_variation_stands_out_then_only_an_excess_counts():
    # Variations are 30, 11, 10, 0, 10, 11, 30: median 11, MAD 1.
    assert kept_of([[a, -a] for a in (-30, -11, -10, 0, 10, 11, 30)]) == [1, 2, 3, 4, 5]


def test_when_the_mad_vanishes_then_the_standard_deviation_serves():
    assert kept_of([[0, 0]] * 9 + [[10, 10]]) == list(range(9))  # 10 / 3 is over 2.5
    assert kept_of([[0, 0]] * 3 + [[10, 10]]) == [0, 1, 2, 3]  # 10 / 4.33 is not
    assert kept_of([[0.1, 0.7]] * 7) == list(range(7))


def test_when_too_few_pass_then_the_least_anomalous_half_of_the_valid_ones_is_kept():
    residuals = [[a, a] for a in (1, 2, NAN, 3, 4, 40, NAN)]
    assert kept_of(residuals, threshold=0.1) == [1, 3, 4]
    assert kept_of([[NAN, NAN]] * 3) == []


def test_when_steps_went_unobserved_then_each_is_averaged_over_those_that_saw_it():
    aligned = np.array([[[1, NAN, NAN], [3, 5, NAN], [99, 99, 99]]])
    assert propose(aligned, np.array([[True, True, False]])).tolist() == [[2, 5, 0]]


def test_when_applied_then_every_quantile_moves_by_the_consensus_mean_within_bounds():
    queries = ask(Frame(300, 2, 2), [[5, 15]], bounds=(0, 19))
    library = Given([[1, 1], [2, 2], [3, 3], [4, 4], [40, 40]], magnitudes=[10] * 5)
    correction = RaceTf().correct(queries, library)
    np.testing.assert_allclose(correction.quantiles, np.minimum(queries.frozen + 2.5, 19))
    assert (correction.applied[0], correction.neighbors[0], correction.kept[0]) == (True, 5, 4)


@pytest.mark.parametrize(
    ("context", "magnitude"),
    [([5, 15], 0), ([1e12, 1e12 + 1], 10), ([1e-12, 2e-12], 10), ([7, 7], 10), ([0, 0], 10)],
    ids=["all-zero neighbour", "high level", "tiny values", "constant", "all zero"],
)
def test_when_residuals_dwarf_the_query_then_its_forecast_stays_frozen(context, magnitude):
    queries = ask(Frame(300, 2, 2), [context])
    correction = RaceTf().correct(queries, Given([[30, 30]], [magnitude]))
    assert (correction.quantiles == queries.frozen).all()
    assert (correction.applied[0], correction.neighbors[0]) == (False, 1)


def test_when_a_threshold_is_set_then_it_accepts_the_most_utility():
    scores = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    assert best_threshold(scores, np.array([1, -5, 2, -1, 3])) == 0.5
    assert best_threshold(scores, np.ones(5)) == 0
    assert best_threshold(scores, -np.ones(5)) > 1


def test_when_series_differ_in_length_then_they_weigh_the_same():
    assert balanced_weights(np.array([4, 9, 9, 9])) == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3])


@pytest.fixture(scope="module")
def mixed():
    """Waves, where residuals repeat, among random walks, where they are noise."""
    waves = 50 + 5 * np.sin(np.arange(700) / 5 + np.arange(3)[:, None])
    examples = cut(Frame(300, 24, 8), np.vstack([waves, walks(0, 3, 700)]), stride=3)
    split, memory = split_in_time(examples.queries), remember(examples)
    return examples, split, memory, train_race(examples, split, memory, lambda share: None)


def test_when_trained_then_the_gate_trusts_waves_over_walks(mixed):
    examples, split, _, trained = mixed
    held_out = examples.take(split.held_out)
    correction, is_wave = trained.held_out, held_out.queries.series < 3
    assert correction.applied[is_wave].mean() > 0.9
    assert np.quantile(correction.gate[is_wave], 0.1) > np.quantile(correction.gate[~is_wave], 0.9)
    errors = [
        ((held_out.truth - quantiles[:, MEDIAN])[is_wave] ** 2).mean()
        for quantiles in (correction.quantiles, held_out.queries.frozen)
    ]
    assert errors[0] < 0.2 * errors[1]


def test_when_the_gate_declines_then_the_forecast_is_the_frozen_one(mixed):
    examples, split, memory, trained = mixed
    queries = examples.queries.take(split.held_out)
    threshold = trained.held_out.gate.mean()
    correction = replace(trained.method, threshold=threshold).correct(queries, memory)
    declined = correction.gate < threshold
    assert 0 < declined.sum() < len(queries)
    assert (correction.applied == ~declined).all()
    assert (correction.quantiles[declined] == queries.frozen[declined]).all()
    assert "gate" in correction.reasons[declined.argmax()]
    assert not trained.method.correct(queries, Memory(queries.frame)).applied.any()


def test_when_its_files_serve_other_units_and_series_then_the_gate_scores_the_same(mixed):
    examples, split, _, trained = mixed
    queries = replace(
        examples.queries,
        series=examples.queries.series + 100,
        histories=[history * 1024 for history in examples.queries.histories],
        frozen=examples.queries.frozen * 1024,
    )
    memory = remember(Examples(queries, examples.truth * 1024))
    moved = Race.from_files(trained.method.to_files())
    assert moved == trained.method
    held_out = queries.take(split.held_out)
    np.testing.assert_allclose(moved.correct(held_out, memory).gate, trained.held_out.gate)
    features = gate_features(held_out, gather(held_out, memory))
    assert features.shape == (len(held_out), 30)
    assert np.isfinite(features).all()


def test_when_there_is_too_little_to_fit_then_no_gate_is_trained(mixed):
    examples, split, memory, _ = mixed
    few = replace(split, fit=split.fit[:30], select=split.select[:9], calibrate=split.select[:0])
    assert train_race(examples, few, memory, lambda share: None) is None
    assert train_race(examples, split, Memory(examples.queries.frame), lambda share: None) is None
