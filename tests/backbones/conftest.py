import pytest

from app.backbones import registry
from tests.tiny_models import save_tiny_bolt, save_tiny_chronos2, save_tiny_timesfm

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
