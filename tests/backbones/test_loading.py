import json
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import pytest
from huggingface_hub.errors import HTTPError, XetDownloadError
from safetensors.numpy import load_file, save_file

from app.backbones import runtime
from app.backbones.registry import load_backbone
from app.errors import InvalidInput, Unavailable
from tests.backbones.series import cycles
from tests.tiny_models import save_tiny_bolt


@pytest.fixture
def folder(tmp_path):
    return save_tiny_bolt(tmp_path / "model")


@pytest.fixture
def load(tmp_path):
    def load(name, precision="float32", threads=1):
        cache = tmp_path / "cache"
        return load_backbone(str(name), cache_dir=cache, threads=threads, precision=precision)

    return load


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for Hugging Face. The list records the files that were asked for."""
    asked = []

    def download(repository, part, revision):
        asked.append(part)
        return str(save_tiny_bolt(tmp_path / "snapshots" / (revision or "c0ffee")) / part)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return asked


def change_weights(folder, change):
    weights = load_file(folder / "model.safetensors")
    changed = {name: change(name, values) for name, values in weights.items()}
    save_file(changed, folder / "model.safetensors")


def test_when_a_name_is_loaded_then_the_identity_has_its_revision(load, hub):
    assert load("maker/model").identity == "maker/model@c0ffee:float32"
    assert load("maker/model@beef").identity == "maker/model@beef:float32"
    assert set(hub) == {"config.json", "model.safetensors"}


def test_when_the_graph_is_cached_then_the_hub_is_not_asked(load, hub):
    first = load("maker/model")
    hub.clear()
    assert load("maker/model").identity == first.identity
    assert hub == []


# The hub's client lets its HTTP library's errors through when a download breaks off.
@pytest.mark.parametrize("kind", [ConnectionError, HTTPError, XetDownloadError])
def test_when_the_hub_is_unreachable_then_the_error_is_a_passing_one(load, monkeypatch, kind):
    def download(*_, **__):
        raise kind("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(Unavailable, match=r"maker/model.*no route"):
        load("maker/model")


def test_when_a_folder_gets_new_weights_then_identity_and_forecast_change(load, folder):
    before = load(folder)
    change_weights(folder, lambda _, values: 0.5 * values)
    after = load(folder)
    assert after.identity != before.identity
    assert not np.allclose(after.forecast(cycles(1, 64), 8), before.forecast(cycles(1, 64), 8))


@pytest.mark.parametrize("pattern", ["graphs/*.onnx", "graphs/*.json", "revisions/*"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:9] + b"\xff" + data[10:]]
)
def test_when_the_cache_is_damaged_then_it_is_rebuilt(load, hub, tmp_path, pattern, damage):
    expected = load("maker/model").forecast(cycles(1, 64), 8)
    [path] = (tmp_path / "cache").glob(pattern)
    intact = path.read_bytes()
    path.write_bytes(damage(intact))
    np.testing.assert_array_equal(load("maker/model").forecast(cycles(1, 64), 8), expected)
    assert path.read_bytes() == intact


def test_when_int8_fails_its_check_then_float32_serves(load, folder, monkeypatch):
    monkeypatch.setattr(runtime, "INT8_TOLERANCE", 1e-6)
    assert load(folder, "auto").identity == load(folder, "float32").identity


@pytest.fixture
def unchecked_int8(monkeypatch):
    monkeypatch.setattr(runtime, "INT8_TOLERANCE", np.inf)


@pytest.mark.usefixtures("unchecked_int8")
@pytest.mark.parametrize("family", ["bolt", "chronos2", "timesfm"])
def test_when_int8_is_drawn_then_it_stays_near_float32(load, folders, family):
    contexts = cycles(8, 200)
    exact, rounded = (load(folders[family], p).forecast(contexts, 32) for p in ("float32", "auto"))
    assert 0 < np.abs(rounded - exact).mean() < 0.1 * exact.std()


@pytest.mark.usefixtures("unchecked_int8")
def test_when_gains_and_units_are_dead_then_int8_skips_them_unharmed(load, tmp_path, monkeypatch):
    def deaden(name, values):
        if name.endswith((".layer_norm.weight", "wi.weight")):
            values[1::2] = 0
        return values

    monkeypatch.setattr("tests.tiny_models.WIDTH", 32)
    monkeypatch.setattr("tests.tiny_models.HIDDEN", 128)
    folder, contexts = save_tiny_bolt(tmp_path / "sparse"), cycles(8, 200)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"d_kv": 16}))
    load(folder, "auto")
    change_weights(folder, deaden)
    rounded = load(folder, "auto").forecast(contexts, 32)
    small, full = sorted(path.stat().st_size for path in tmp_path.glob("cache/graphs/*.onnx"))
    assert small < full - 16_000
    exact = load(folder).forecast(contexts, 32)
    assert np.abs(rounded - exact).mean() < 0.05 * exact.std()


@pytest.mark.usefixtures("unchecked_int8")
@pytest.mark.parametrize("family", ["bolt", "chronos2", "timesfm"])
def test_when_int8_is_drawn_then_no_pair_of_products_can_pass_16_bits(
    load, folders, tmp_path, family
):
    load(folders[family], "auto")
    [path] = tmp_path.glob("cache/graphs/*.onnx")
    constants = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    matrices = [each.astype(int) for each in constants if each.dtype == np.int8]
    largest = max(np.abs(each[::2] + each[1::2]).max() for each in matrices)
    assert 120 < largest <= (2**15 - 1) // 255


@pytest.mark.usefixtures("unchecked_int8")
def test_when_heads_have_low_rank_then_int8_narrows_them_unharmed(load, tmp_path, monkeypatch):
    mixing = np.random.default_rng(0).normal(size=(32, 6)).astype(np.float32) / 4

    def lower_rank(name, values):
        if name.endswith((".k.weight", ".v.weight")):
            values[:] = np.vstack([mixing @ head[:6] for head in np.split(values, 2)])
        return values

    monkeypatch.setattr("tests.tiny_models.WIDTH", 64)
    folder, contexts = save_tiny_bolt(tmp_path / "narrow"), cycles(8, 200)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"d_kv": 32, "d_model": 64}))
    load(folder, "auto")
    change_weights(folder, lower_rank)
    rounded = load(folder, "auto").forecast(contexts, 32)
    small, full = sorted(path.stat().st_size for path in tmp_path.glob("cache/graphs/*.onnx"))
    assert small < full - 12_000
    exact = load(folder).forecast(contexts, 32)
    assert np.abs(rounded - exact).mean() < 0.05 * exact.std()


@pytest.mark.usefixtures("unchecked_int8")
def test_when_threads_share_a_wide_product_then_not_a_digit_changes(load, tmp_path, monkeypatch):
    monkeypatch.setattr("tests.tiny_models.WIDTH", 512)
    folder = save_tiny_bolt(tmp_path / "wide")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"d_kv": 256}))
    one, two = (load(folder, "auto", threads=n).forecast(cycles(1, 2048), 64) for n in (1, 4))
    np.testing.assert_array_equal(two, one)


def test_when_more_threads_are_given_then_forecasts_are_the_same(load, folder):
    one, two = (load(folder, threads=n).forecast(cycles(9, 512), 64) for n in (1, 2))
    np.testing.assert_allclose(two, one, atol=1e-5)


def test_when_a_cached_graph_serves_then_no_heavy_library_is_imported(load, folder, tmp_path):
    load(folder)
    script = """
import sys, pathlib, numpy
from app.backbones import registry
registry.has_gpu = lambda: False
cache = pathlib.Path(sys.argv[2])
backbone = registry.load_backbone(sys.argv[1], cache_dir=cache, threads=1, precision="float32")
backbone.forecast(numpy.arange(40.0)[None], 8)
print(sorted({"torch", "transformers", "onnx", "huggingface_hub", "pandas"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, folder, tmp_path / "cache"]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", "text", "damaged weights"),
        ("config.json", "{", "architecture 'none'"),
        ("config.json", '{"architectures": ["Bert"]}', "'Bert'.*supported ones are Chronos"),
        ("config.json", '{"architectures": ["Chronos2Model"]}', "has no 'chronos_config'"),
    ],
)
def test_when_a_folder_is_bad_then_the_error_names_the_cause(load, folder, file, content, cause):
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(InvalidInput, match=cause):
        load(folder)


@pytest.mark.parametrize("name", ["", "/no/such/folder", "two words", "a" * 400, "a\0b"])
def test_when_a_name_is_malformed_then_it_is_refused(load, name):
    with pytest.raises(InvalidInput, match="neither a folder nor a Hugging Face model"):
        load(name)


def test_when_the_cache_cannot_be_written_then_the_error_names_it(load, folder, tmp_path):
    (tmp_path / "cache").write_text("a file, not a folder")
    with pytest.raises(Unavailable, match=r"could not be read or cached.*cache"):
        load(folder)


def test_when_toto_lacks_its_extra_then_the_error_says_how_to_get_it(load, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "toto2", None)
    (folder / "config.json").write_text('{"patch_size": 32, "num_variate_layers_per_group": 1}')
    with pytest.raises(InvalidInput, match=r"pip install .+\[toto\]"):
        load(folder)
