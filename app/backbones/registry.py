"""Load a backbone by name. A new family is one module and one line in FAMILIES."""

from collections.abc import Callable
from ctypes import CDLL
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError

from app.backbones import bolt, chronos2, timesfm, toto
from app.backbones.base import Backbone
from app.backbones.checkpoint import Checkpoint, find_checkpoint
from app.backbones.family import Family
from app.backbones.forecaster import Forecaster
from app.backbones.runtime import load_network
from app.errors import InvalidInput, Unavailable

# By the architecture that a checkpoint's config.json names.
FAMILIES: dict[str, Callable[[dict[str, Any]], Family]] = {
    "ChronosBoltModelForForecasting": bolt.describe,
    "Chronos2Model": chronos2.describe,
    "TimesFmModelForPrediction": timesfm.describe,
    "Toto2Model": toto.describe,
}
GPU_PATCHES = 16_384


def load_backbone(
    name: str, *, cache_dir: Path, threads: int, precision: Literal["auto", "float32"] = "auto"
) -> Backbone:
    """Load a Hugging Face model or a local folder: on a GPU if there is one, else on the CPU."""
    try:
        return _load(find_checkpoint(name, cache_dir), cache_dir, threads, precision == "auto")
    except KeyError as error:
        raise InvalidInput(f"backbone '{name}' has no {error} in its config.json") from error
    except SafetensorError as error:
        raise InvalidInput(f"backbone '{name}' has damaged weights: {error}") from error
    except OSError as error:
        raise Unavailable(f"backbone '{name}' could not be read or cached: {error}") from error


def _load(checkpoint: Checkpoint, cache_dir: Path, threads: int, try_int8: bool) -> Backbone:
    family, source = family_of(checkpoint), f"{checkpoint.name}@{checkpoint.revision}"
    if has_gpu():
        network = family.stock(checkpoint.folder(), "cuda")
        return Forecaster(f"{source}:float32", family, network, patches=GPU_PATCHES)
    if family.draw is None:
        import torch

        torch.set_num_threads(threads)
        return Forecaster(f"{source}:float32", family, family.stock(checkpoint.folder(), "cpu"))
    network, precision = load_network(
        checkpoint, family, cache_dir=cache_dir, threads=threads, try_int8=try_int8
    )
    return Forecaster(f"{source}:{precision}", family, network)


def family_of(checkpoint: Checkpoint) -> Family:
    unnamed = "Toto2Model" if toto.MARK in checkpoint.config else "none"
    [architecture, *_] = checkpoint.config.get("architectures") or [unnamed]
    if architecture not in FAMILIES:
        raise InvalidInput(
            f"backbone '{checkpoint.name}' has architecture '{architecture}' in its config.json; "
            f"the supported ones are {', '.join(FAMILIES)}"
        )
    return FAMILIES[architecture](checkpoint.config)


def has_gpu() -> bool:
    """Look for NVIDIA's driver first, so that a machine without one never imports torch."""
    try:
        CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
