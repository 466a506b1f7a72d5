"""The shipped weights, and the program that makes them."""

import numpy as np
import pytest

from app.correction.blend.method import Blend
from app.correction.quantiles import crps
from tests.fakes import LastValue
from tests.memory.windows import remember
from workers.prior import corpus
from workers.prior.glucose import glucose
from workers.prior.servers import batch_server, reassigned_server, server, troubled_server
from workers.prior.training import train_prior
from workers.training.batches import correct_in_batches
from workers.training.blend import prior

UNSEEN = 10_001  # a seed that the shipped weights were not trained on


@pytest.fixture(autouse=True)
def small_collections(monkeypatch):
    monkeypatch.setattr(corpus, "WINDOWS", 100)


def relative_loss(weights, examples):
    """Of the median window."""
    queries, rows = examples.queries, np.arange(len(examples))
    blended = correct_in_batches(Blend(weights), queries, rows, remember(examples)).quantiles
    own, frozen = (np.nanmean(crps(q, examples.truth), axis=1) for q in (blended, queries.frozen))
    return np.median(own / np.maximum(frozen, 1e-9))


@pytest.mark.parametrize(
    "draw", [glucose, server, troubled_server, reassigned_server, batch_server]
)
def test_when_a_series_is_simulated_then_it_is_whole_and_never_negative(draw):
    for seed in range(40):
        values = draw(np.random.default_rng(seed), 700, (300, 900, 86_400)[seed % 3])
        assert values.shape == (700,)
        assert np.isfinite(values).all()
        assert values.min() >= 0


def test_when_origins_are_ordered_by_events_then_those_after_a_jump_lead_and_none_before():
    values = np.repeat([0.0, 1.0], 1000)
    first = corpus.eventful_first(np.random.default_rng(0), values, np.arange(1, 2000))[:12]
    assert np.count_nonzero((first > 1000) & (first < 1030)) >= 7
    assert not np.any((first > 970) & (first <= 1000))


def test_when_a_collection_is_new_to_the_shipped_weights_then_they_gain_on_it():
    examples = corpus.simulate_collection(UNSEEN, LastValue("last"))
    assert relative_loss(prior(), examples) < 0.9


def test_when_a_prior_is_trained_then_it_learns_and_has_the_shipped_shapes():
    examples = corpus.simulate_collection(UNSEEN, LastValue("last"))
    begun, trained = (train_prior([examples], updates, lambda _: None) for updates in (1, 80))
    assert relative_loss(trained, examples) < 0.95 * relative_loss(begun, examples)
    assert {k: v.shape for k, v in trained.items()} == {k: v.shape for k, v in prior().items()}
