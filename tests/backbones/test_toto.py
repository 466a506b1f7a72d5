"""The Toto adapter on a tiny random model from the real package."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_model

from app.backbones.registry import load_backbone
from app.correction.quantiles import DECILE_ROWS, LEVELS
from tests.backbones.series import cycles, with_gaps

toto2 = pytest.importorskip("toto2", reason="needs the toto extra")


@pytest.fixture
def tiny_toto(tmp_path):
    torch.manual_seed(0)
    config = toto2.Toto2ModelConfig(
        patch_size=32,
        d_model=32,
        num_heads=2,
        num_layers=2,
        layer_group_size=2,
        num_variate_layers_per_group=1,
        variate_layer_first=False,
        residual_attn_ratio=5.0,
    )
    model = toto2.Toto2Model(config).eval()
    save_model(model, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(asdict(config)))
    return model, load_backbone(str(tmp_path), cache_dir=tmp_path, threads=1)


@pytest.mark.parametrize(("length", "horizon"), [(64, 1), (512, 70), (4096, 1024)])
def test_when_toto_forecasts_then_it_matches_its_own_predictor(tiny_toto, length, horizon):
    model, backbone = tiny_toto
    contexts = with_gaps(length)
    # The predictor's context length counts all but one of the horizon's patches.
    span = length + (horizon - 1) // 32 * 32
    settings = toto2.Toto2GluonTSModelConfig(horizon, context_length=span, target_dim=1)
    predictor = toto2.Toto2GluonTSModel(model, settings).create_predictor(5, "cpu")
    entries = [{"start": pd.Period("2020", "h"), "target": context} for context in contexts]
    stock = np.stack([forecast.forecast_array for forecast in predictor.predict(entries)])
    ours = backbone.forecast(contexts, horizon)[:, DECILE_ROWS]
    np.testing.assert_allclose(ours, stock, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("length", [1, 5, 45])
def test_when_a_toto_context_is_not_whole_patches_then_it_is_padded(tiny_toto, length):
    _, backbone = tiny_toto
    quantiles = backbone.forecast(cycles(2, length), 40)
    assert quantiles.shape == (2, len(LEVELS), 40)
    assert np.isfinite(quantiles).all()
