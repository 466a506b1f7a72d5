"""What holds for every family, in both precisions and on a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.backbones import runtime
from app.backbones.family import Family
from app.backbones.forecaster import Forecaster
from app.correction.quantiles import DECILES, LEVELS, PROBITS, probits
from app.errors import InvalidInput
from tests.backbones.series import cycles, with_gaps


@pytest.fixture(params=["float32", "auto", "gpu"])
def precision(request):
    return request.param


@pytest.fixture(params=["bolt", "chronos2", "timesfm"])
def backbone(request, load, precision, monkeypatch):
    if precision == "gpu":
        return request.getfixturevalue("load_on_gpu")(request.param)
    # Tiny random layers round too coarsely to pass the real check.
    monkeypatch.setattr(runtime, "INT8_TOLERANCE", np.inf)
    loaded = load(request.param, precision)
    assert loaded.identity.endswith("int8" if precision == "auto" else "float32")
    return loaded


@pytest.mark.parametrize(("length", "horizon"), [(1, 1), (2, 7), (33, 1024), (8192, 3)])
def test_when_any_shape_is_asked_for_then_it_is_sorted_and_finite(backbone, length, horizon):
    quantiles = backbone.forecast(cycles(2, length), horizon)
    assert quantiles.shape == (2, len(LEVELS), horizon)
    assert quantiles.dtype == np.float64
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=1) >= 0).all()


def test_when_a_series_is_constant_then_so_is_its_forecast(backbone):
    levels = np.array([0, 0.1, -7, 1e-12, 1e12 + 0.1, 1e300])[:, None]
    contexts = np.where(np.arange(100) % 7 == 3, np.nan, levels)
    assert (backbone.forecast(contexts, 70) == levels[..., None]).all()


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-12, 0), (1e20, 0), (1e300, 0), (1, 1e12), (1e-12, 1e-6), (1e6, -1e15)]
)
def test_when_units_change_then_the_forecast_follows(backbone, scale, shift):
    # Sixteenths are exact beside 1e12.
    contexts = np.round(16 * with_gaps(200)) / 16
    moved = (backbone.forecast(scale * contexts + shift, 20) - shift) / scale
    np.testing.assert_allclose(moved, backbone.forecast(contexts, 20), atol=1e-3)


@pytest.mark.parametrize(("length", "horizon"), [(10, 8), (512, 64), (80, 130)])
def test_when_a_batch_is_shared_then_no_forecast_changes(backbone, length, horizon):
    contexts = np.vstack([with_gaps(length), cycles(20, length) ** 9])
    alone = np.vstack([backbone.forecast(context[None], horizon) for context in contexts[:6]])
    np.testing.assert_allclose(backbone.forecast(contexts, horizon)[:6], alone, 1e-4, 1e-4)


def test_when_gaps_pad_a_context_then_nothing_changes(backbone):
    contexts = cycles(2, 50)
    padded = np.hstack([np.full((2, 462), np.nan), contexts])
    np.testing.assert_array_equal(backbone.forecast(padded, 9), backbone.forecast(contexts, 9))


def test_when_threads_forecast_at_once_then_each_gets_its_own(backbone):
    batches = [with_gaps(length) for length in range(40, 200, 20)]
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda batch: backbone.forecast(batch, 30), batches))
    for batch, answer in zip(batches, answers, strict=True):
        np.testing.assert_array_equal(answer, backbone.forecast(batch, 30))


def test_when_deciles_are_normal_then_the_tails_are_too():
    def network(contexts, steps):
        return np.broadcast_to(probits(DECILES)[:, None], (len(contexts), 9, steps))

    family = Family(max_context=8, patch=2, levels=DECILES, reach=4, draw=None, stock=None)
    quantiles = Forecaster("normal", family, network).forecast(np.array([[8.0, 12.0]]), 1)
    np.testing.assert_allclose(quantiles[0, :, 0], 10 + 2 * PROBITS)


@pytest.mark.parametrize(
    ("context", "horizon", "cause"),
    [
        ([1, 2], 0, "horizon 0"),
        ([1, 2], 1025, "horizon 1025"),
        ([np.nan, np.nan], 4, "no observed value"),
        ([], 4, "no observed value"),
        ([1, np.inf], 4, "infinite"),
    ],
)
def test_when_input_is_bad_then_the_error_names_the_cause(load, context, horizon, cause):
    with pytest.raises(InvalidInput, match=cause):
        load("bolt").forecast(np.array([context], float), horizon)
