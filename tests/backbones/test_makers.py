"""Our graphs against each maker's own pipeline."""

import numpy as np
import pytest
import timesfm
import torch
from chronos import BaseChronosPipeline

from app.backbones.checkpoint import find_checkpoint
from app.backbones.forecaster import Forecaster
from app.backbones.registry import family_of
from app.correction.quantiles import DECILE_ROWS, LEVELS
from tests.backbones.series import with_gaps

SHAPES = [(5, 1), (17, 12), (100, 64), (512, 65), (8192, 16), (48, 1024)]
pytestmark = [
    pytest.mark.filterwarnings("ignore:We recommend keeping prediction length"),
    pytest.mark.usefixtures("tiny_timesfm_definition"),
]


@pytest.mark.parametrize(("length", "horizon"), SHAPES)
def test_when_bolt_forecasts_then_it_matches_the_stock_pipeline(load, folders, length, horizon):
    contexts = with_gaps(length)
    pipeline = BaseChronosPipeline.from_pretrained(folders["bolt"])
    stock = pipeline.predict(torch.tensor(contexts), horizon).numpy()
    ours = load("bolt").forecast(contexts, horizon)[:, DECILE_ROWS]
    np.testing.assert_allclose(ours, np.sort(stock, axis=1), atol=1e-3)


@pytest.mark.parametrize(("length", "horizon"), SHAPES)
def test_when_chronos2_forecasts_then_it_matches_the_stock_pipeline(load, folders, length, horizon):
    contexts = with_gaps(length)
    pipeline = BaseChronosPipeline.from_pretrained(folders["chronos2"])
    stock = torch.cat(pipeline.predict(contexts[:, None], horizon)).numpy()
    rows = [pipeline.quantiles.index(level) for level in LEVELS]
    ours = load("chronos2").forecast(contexts, horizon)
    np.testing.assert_allclose(ours, np.sort(stock, axis=1)[:, rows], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("length", "horizon"), SHAPES)
def test_when_timesfm_forecasts_then_it_matches_the_stock_package(load, folders, length, horizon):
    contexts = with_gaps(length)
    model = timesfm.TimesFM_2p5_200M_torch(torch_compile=False)
    model.load_checkpoint(str(folders["timesfm"]))
    settings = timesfm.ForecastConfig(
        max_context=length,
        max_horizon=horizon,
        per_core_batch_size=len(contexts),
        use_continuous_quantile_head=True,
        infer_is_positive=False,
    )
    model.compile(settings)
    stock = model.forecast(horizon, list(contexts))[1][..., 1:].swapaxes(1, 2)
    ours = load("timesfm").forecast(contexts, horizon)[:, DECILE_ROWS]
    np.testing.assert_allclose(ours, np.sort(stock, axis=1), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["bolt", "chronos2", "timesfm"])
def test_when_the_torch_path_runs_on_a_cpu_then_it_matches_the_graph(load, folders, tmp_path, name):
    family = family_of(find_checkpoint(str(folders[name]), tmp_path))
    on_torch = Forecaster("torch", family, family.stock(folders[name], "cpu"))
    contexts = with_gaps(100)
    expected = load(name).forecast(contexts, 40)
    np.testing.assert_allclose(on_torch.forecast(contexts, 40), expected, atol=1e-3)


@pytest.mark.parametrize(("length", "horizon"), SHAPES)
@pytest.mark.parametrize("name", ["bolt", "chronos2", "timesfm"])
def test_when_a_gpu_is_found_then_it_is_used_and_matches_the_graph(
    load, load_on_gpu, name, length, horizon
):
    contexts, on_gpu = with_gaps(length), load_on_gpu(name)
    torch.cuda.reset_peak_memory_stats()
    quantiles = on_gpu.forecast(contexts, horizon)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    expected = load(name).forecast(contexts, horizon)
    np.testing.assert_allclose(quantiles, expected, atol=2e-3, rtol=1e-3)
