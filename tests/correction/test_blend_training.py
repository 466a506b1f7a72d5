"""What the blend learns, and what it must not."""

import numpy as np

from app.correction.quantiles import MEDIAN, PROBITS, crps
from app.correction.windows import Frame
from tests.memory.windows import cut, remember, walks
from workers.training.blend import train_blend
from workers.training.blend_calibration import TRUSTS, choose_trust
from workers.training.examples import split_in_time

FRAME = Frame(step=300, context=32, horizon=8)


def train(examples):
    split = split_in_time(examples.queries)
    trained = train_blend(examples, split, remember(examples), lambda share: None)
    return trained, examples.take(split.held_out)


def loss(quantiles, examples):
    return np.nanmean(crps(quantiles, examples.truth))


def test_when_the_period_is_longer_than_the_context_then_most_of_the_error_goes():
    frame, angle = Frame(step=3600, context=12, horizon=48), 2 * np.pi * np.arange(500) / 37
    values = 50 + 10 * np.sin(angle) + 4 * np.sin(2 * angle + 1)
    examples = cut(frame, values[None], stride=3)
    examples.truth[::2, 20:] = examples.truth[5] = np.nan
    trained, held_out = train(examples)
    assert loss(trained.held_out.quantiles, held_out) < 0.2 * loss(
        held_out.queries.frozen, held_out
    )

    newcomer = cut(frame, 3 * values[None, 11:], stride=200).take(np.array([2]))
    median = trained.method.correct(newcomer.queries, remember(examples)).quantiles[:, MEDIAN]
    frozen = newcomer.queries.frozen[:, MEDIAN]
    assert np.abs(median - newcomer.truth).mean() < 0.2 * np.abs(frozen - newcomer.truth).mean()


def test_when_the_backbone_is_already_right_then_the_blend_does_no_harm():
    examples = cut(FRAME, walks(0, 6, 1500), stride=7)
    spread = PROBITS[:, None] * (np.sqrt(np.arange(1, FRAME.horizon + 1)) - 1)
    examples.queries.frozen[:] += spread
    trained, held_out = train(examples)
    quantiles = trained.held_out.quantiles
    assert loss(quantiles, held_out) < 1.015 * loss(held_out.queries.frozen, held_out)
    inside = (quantiles[:, 2] <= held_out.truth) & (held_out.truth <= quantiles[:, -3])
    assert 0.75 < inside.mean() < 0.85


def test_when_held_out_outcomes_change_then_only_the_final_weights_do():
    examples = cut(FRAME, walks(0, 2, 400), stride=5)
    split, memory = split_in_time(examples.queries), remember(examples)
    before = train_blend(examples, split, memory, lambda share: None)
    examples.truth[split.held_out] *= -3
    after = train_blend(examples, split, memory, lambda share: None)
    np.testing.assert_array_equal(before.held_out.quantiles, after.held_out.quantiles)
    assert before.method.to_files() != after.method.to_files()


def test_when_windows_are_few_or_flat_then_no_blend_is_trained():
    assert train(cut(FRAME, walks(0, 1, 80)))[0] is None
    assert train(cut(FRAME, np.full((1, 300), 4.0)))[0] is None


def test_when_one_window_is_odd_then_trust_stays_and_when_all_lose_then_it_falls():
    trusts = np.array(TRUSTS)[:, None]
    losses = 1 - 0.3 * trusts + np.zeros(500)
    losses[:, :1] = 1000 * trusts
    assert choose_trust(losses) == 1
    assert choose_trust(1 + 0.3 * trusts + np.zeros(500)) == min(TRUSTS)
