from dataclasses import replace

import pytest

from app.backbones import registry
from app.backbones.registry import has_gpu
from tests.tiny_models import HEADS, WIDTH, save_tiny_bolt, save_tiny_chronos2, save_tiny_timesfm

SAVERS = {"bolt": save_tiny_bolt, "chronos2": save_tiny_chronos2, "timesfm": save_tiny_timesfm}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(registry, "has_gpu", lambda: False)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return {family: save(tmp_path_factory.mktemp(family)) for family, save in SAVERS.items()}


@pytest.fixture(scope="session")
def graph_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("graphs")


@pytest.fixture
def load(folders, graph_cache):
    def load(family, precision="float32"):
        name = str(folders[family])
        return registry.load_backbone(name, cache_dir=graph_cache, threads=1, precision=precision)

    return load


@pytest.fixture
def tiny_timesfm_definition(monkeypatch):
    """The package has its one model size written into its code."""
    from timesfm.timesfm_2p5.timesfm_2p5_torch import TimesFM_2p5_200M_torch_module as Module

    full = Module.config
    layer = replace(
        full.stacked_transformers.transformer, model_dims=WIDTH, hidden_dims=WIDTH, num_heads=HEADS
    )
    heads = ("output_projection_point", "output_projection_quantiles")
    tiny = replace(
        full,
        tokenizer=replace(full.tokenizer, hidden_dims=WIDTH, output_dims=WIDTH),
        stacked_transformers=replace(full.stacked_transformers, num_layers=2, transformer=layer),
        **{h: replace(getattr(full, h), input_dims=WIDTH, hidden_dims=WIDTH) for h in heads},
    )
    monkeypatch.setattr(Module, "config", tiny)


@pytest.fixture
def load_on_gpu(request, load, monkeypatch):
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU and a CUDA build of torch")
    request.getfixturevalue("tiny_timesfm_definition")

    def load_on_gpu(family):
        with monkeypatch.context() as patch:
            patch.setattr(registry, "has_gpu", has_gpu)
            return load(family)

    return load_on_gpu
