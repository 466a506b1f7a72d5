"""Chronos-Bolt's hidden vectors, which the comparators need and the service's graph hides."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from app.arrays import Floats, Ints
from app.backbones.checkpoint import find_checkpoint
from app.errors import InvalidInput
from workers.studies.race.trial import Trial, window_inputs
from workers.training.batches import batches

ARCHITECTURE = "ChronosBoltModelForForecasting"


def is_bolt(name: str, cache_dir: Path) -> bool:
    return ARCHITECTURE in find_checkpoint(name, cache_dir).config.get("architectures", ())


@lru_cache(maxsize=1)
def load_bolt(name: str, cache_dir: Path) -> Any:
    from chronos import ChronosBoltPipeline

    if not is_bolt(name, cache_dir):
        raise InvalidInput(f"backbone '{name}' is not a Chronos-Bolt")
    folder = find_checkpoint(name, cache_dir).folder()
    return ChronosBoltPipeline.from_pretrained(folder).model.requires_grad_(False)


def standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Z-scores along the last axis, with their mean and deviation. A flat row's scores are 0."""
    mean = np.nanmean(values, axis=-1, keepdims=True)
    deviation = np.nanstd(values, axis=-1, keepdims=True)
    deviation = np.where(deviation > 1e-10 * np.abs(mean), deviation, 0)
    return (values - mean) / np.where(deviation > 0, deviation, np.inf), mean, deviation


def hidden(trial: Trial, name: str, rows: Ints, *, decoded: bool) -> Floats:
    """The encoder's last token [window, width], or the decoder's only one."""

    def compute() -> dict[str, Floats]:
        model, vectors = load_bolt(name, trial.study.settings.cache_dir), []
        for batch in batches(rows):
            scores = standardised(trial.windows.contexts(batch))[0]
            tokens, _, embedded, mask = model.encode(torch.tensor(scores, dtype=torch.float32))
            tokens = model.decode(embedded, mask, tokens) if decoded else tokens
            vectors.append(tokens[:, -1].numpy().copy())
        return {"vectors": np.concatenate(vectors)}

    key = [window_inputs(trial.study, trial.domain), trial.study.revision(name), rows.tolist()]
    return trial.study.arrays(["hidden", decoded, key], compute)["vectors"]


def embeddings(trial: Trial) -> Floats:
    """Of every window's context. All backbones share one encoder, as not all have their own."""
    return hidden(trial, trial.encoder, np.arange(len(trial.windows.slots)), decoded=False)
