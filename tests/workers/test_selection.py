import numpy as np
import pytest

from app.correction.quantiles import PROBITS
from app.service.spec import parse_spec
from tests.scenes import STEP, create, send, stepped
from workers.backfill import backfill
from workers.selection import Trial, select
from workers.stored_examples import load_examples


@pytest.fixture
def examples(service):
    create(service)
    send(service, stepped("a", np.random.default_rng(0).normal(size=500)))
    with service.reading("c") as (_, collection):
        pass
    backfill(service, "c", collection.serving, lambda _: None)
    return load_examples(service, collection, lambda _: None)[0]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("error", "chosen"), [(0.49, "blend"), (0.3, "spm")])
def test_when_another_method_leads_the_blend_then_only_a_clear_lead_counts(examples, error, chosen):
    def forecast(size, seed):
        misses = np.random.default_rng(seed).normal(size=examples.truth.shape)
        misses *= size / np.abs(misses).mean()
        return (examples.truth + misses)[:, None] + 0.5 * PROBITS[:, None]

    forecasts = {"blend": forecast(0.5, 1), "spm": forecast(error, 2)}
    selection = select(Trial(examples), forecasts, parse_spec({"step": STEP}))
    blend, other = selection.verdicts["blend"], selection.verdicts["spm"]
    assert blend.wins and other.wins and other.gain > blend.gain
    assert (selection.choice, selection.outdoes_blend) == (chosen, chosen != "blend")
