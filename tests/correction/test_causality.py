"""Changing anything at or after an origin changes no evidence for it."""

from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.correction.gate_features import gate_features
from app.correction.race import gather
from app.correction.regime import screen
from app.correction.spm import look_up
from app.correction.tile import Tile
from app.correction.windows import Frame
from tests.memory.windows import cut, remember, walks
from workers.training import race as race_training
from workers.training import spm as spm_training
from workers.training.examples import Examples, split_in_time
from workers.training.race import train_race
from workers.training.spm import train_spm

FRAME = Frame(step=300, context=64, horizon=8)


def evidence_at(values, slot):
    """All that is known for one origin, with every window of every series in the memory."""
    examples = cut(FRAME, values)
    memory = remember(examples)
    queries = examples.queries.take(np.flatnonzero(examples.queries.origins == slot * FRAME.step))
    race = gather(queries, memory)
    return {
        "race": asdict(race),
        "features": gate_features(queries, race),
        "recent": asdict(memory.search(queries, key="recent", k=20)),
        "spm": asdict(look_up(queries)),
        "tile": Tile().correct(queries, memory).quantiles,
        "screen": asdict(screen(queries.histories[0], FRAME.context)),
    }


@given(seed=st.integers(0, 99), slot=st.integers(70, 190), level=st.sampled_from([0, 1e6, np.nan]))
def test_when_the_future_of_every_series_changes_then_no_evidence_does(seed, slot, level):
    values = walks(seed, 3, 200)
    changed = values.copy()
    changed[:, slot:] = level + walks(seed + 1, 3, 200 - slot)
    np.testing.assert_equal(evidence_at(changed, slot), evidence_at(values, slot))


def test_when_the_slot_before_the_origin_changes_then_all_evidence_does():
    values = walks(0, 3, 200)
    changed = values.copy()
    changed[:, 149] += 5
    before, after = evidence_at(values, 150), evidence_at(changed, 150)
    for name in before:
        with pytest.raises(AssertionError):
            np.testing.assert_equal(before[name], after[name])


@pytest.mark.parametrize("train", [train_race, train_spm])
def test_when_held_out_outcomes_change_then_the_fitted_state_does_not(train):
    values = walks(0, 3, 500)
    examples = cut(FRAME, values, stride=3)
    split = split_in_time(examples.queries)
    values = values.copy()
    values[:, examples.queries.origins[split.held_out].min() // FRAME.step :] *= -3

    def fitted(examples: Examples):
        return train(examples, split, remember(examples), lambda share: None).method.to_files()

    assert fitted(cut(FRAME, values, stride=3)) == fitted(examples)


@pytest.mark.parametrize(
    ("module", "train", "reader"),
    [(race_training, train_race, "gate_features"), (spm_training, train_spm, "look_up")],
)
def test_when_a_training_windows_future_changes_then_fitting_sees_the_same_evidence_for_it(
    module, train, reader, monkeypatch
):
    slot, read = 250, getattr(module, reader)

    def seen_in_fitting(values):
        seen = {}

        def spy(queries, *rest):
            found = read(queries, *rest)
            rows = np.hstack(list(vars(found).values())) if reader == "look_up" else found
            slots = queries.origins // FRAME.step
            seen.update(zip(zip(queries.series, slots, strict=True), rows, strict=True))
            return found

        monkeypatch.setattr(module, reader, spy)
        examples = cut(FRAME, values, stride=3)
        train(examples, split_in_time(examples.queries), remember(examples), lambda share: None)
        return seen

    values = walks(0, 3, 500)
    before = seen_in_fitting(values)
    after = seen_in_fitting(np.where(np.arange(500) < slot, values, walks(1, 3, 500)))
    assert (0, slot) in before
    for (series, origin), evidence in before.items():
        assert np.array_equal(evidence, after[series, origin], equal_nan=True) == (origin <= slot)
