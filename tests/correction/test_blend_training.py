"""What the blend learns, and what it must not."""

from dataclasses import replace

import numpy as np
import pytest

from app.correction.blend.evidence import gather
from app.correction.blend.method import Blend, Proposal
from app.correction.quantiles import MEDIAN, PROBITS, crps
from app.correction.windows import Frame
from tests.memory.windows import cut, remember, walks
from workers.selection import Trial
from workers.training.blend import train_blend
from workers.training.blend_calibration import TRUSTS, with_proven_trust
from workers.training.blend_table import tabulate_all
from workers.training.blend_upsets import with_upsets
from workers.training.examples import cut_older, split_in_time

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


def proven_trust(errors):
    """The frozen forecast is 10 too low, and the network's is off by `errors` [window]."""
    examples = cut(FRAME, walks(0, 1, 40 + 24 * len(errors)), stride=24).take(
        np.arange(len(errors))
    )
    frozen = examples.queries.frozen
    examples.truth[:] = frozen[:, MEDIAN] + 10
    quantiles = frozen + 10 + np.array(errors)[:, None, None]
    proposal = Proposal(quantiles, np.zeros(len(errors)), np.ones(len(errors), bool))
    return with_proven_trust(Blend({}), Trial(examples), proposal).trust


def test_when_one_window_of_many_is_odd_then_trust_stays_and_when_all_lose_then_it_falls():
    assert proven_trust([0] * 199 + [-200]) == 1
    assert proven_trust([-12] * 200) == min(TRUSTS)


def test_when_the_same_record_is_shorter_then_it_earns_less_trust():
    record = [0, 0, 0, -28]
    assert proven_trust(record) < proven_trust(record * 100)


def fleet(windows):
    return cut(FRAME, walks(0, 1500 // windows, 40 + 8 * (windows - 1)), stride=8).queries


@pytest.mark.parametrize("windows", [2, 3, 10, 50])
def test_when_series_run_side_by_side_then_no_older_outcome_reaches_any_held_out_window(windows):
    queries = fleet(windows)
    split = split_in_time(queries)
    fit, check = cut_older(queries, split, (0.85,))
    assert len(check) / (len(fit) + len(check)) == pytest.approx(0.15, abs=0.03)
    assert min(map(len, vars(split).values())) > 50
    ends = queries.origins[np.concatenate([fit, check])] + FRAME.horizon * FRAME.step
    assert ends.max() <= queries.origins[split.held_out].min()


def test_when_every_series_has_one_window_then_a_share_of_the_series_is_held_out():
    assert len(split_in_time(fleet(1)).held_out) / 1500 == pytest.approx(0.14, abs=0.02)


def test_when_a_table_is_made_then_early_steps_count_for_more_and_a_window_for_the_same():
    table = tabulate_all(cut(FRAME, walks(0, 1, 50)), gather, FRAME.horizon, lambda share: None)
    emphasis = np.sort(table.emphasis)
    np.testing.assert_allclose(emphasis.mean(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(emphasis[:, -1] / emphasis[:, -4], 2, rtol=1e-5)


def test_when_records_are_upset_then_only_their_older_part_changes_and_only_in_a_copy():
    values = walks(0, 1, 3000)
    examples = cut(FRAME, values.copy())
    spoiled, upset = with_upsets(examples)
    before, after = examples.queries.histories, spoiled.queries.histories
    pairs = list(zip(before, after, strict=True))
    assert upset.tolist() == [row for row, pair in enumerate(pairs) if not np.array_equal(*pair)]
    assert all(np.array_equal(old, values[0, : len(old)]) for old in before)
    assert all(np.array_equal(old[-48:], new[-48:]) for old, new in pairs)
    shortened = np.mean([len(new) < len(old) for old, new in pairs])
    shifted = np.mean([len(new) == len(old) and new[0] != old[0] for old, new in pairs])
    assert (shortened, shifted) == pytest.approx((0.035, 0.07), abs=0.015)


def test_when_a_record_is_upset_then_the_backbone_forecasts_from_it_anew():
    class Summing:
        def forecast(self, contexts, horizon):
            return np.nansum(contexts**2, axis=1)[:, None, None] + np.zeros((13, horizon))

    examples = cut(Frame(step=300, context=700, horizon=8), walks(0, 1, 1500))
    before = examples.queries.frozen.copy()
    upset = with_upsets(replace(examples, backbone=Summing()))[0].queries
    sums, true_sums = (np.nansum(each.contexts**2, axis=1) for each in (upset, examples.queries))
    is_upset = sums != true_sums
    assert is_upset.sum() > 50
    np.testing.assert_array_equal(upset.frozen[is_upset, MEDIAN, 0], sums[is_upset])
    np.testing.assert_array_equal(upset.frozen[~is_upset], before[~is_upset])
    np.testing.assert_array_equal(examples.queries.frozen, before)
