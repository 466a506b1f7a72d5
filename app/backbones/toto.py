"""Toto 2.0, on its maker's torch code. It needs the `toto` extra."""

from pathlib import Path
from typing import Any

import numpy as np

from app.arrays import Floats
from app.backbones.family import Family, Network
from app.correction.quantiles import DECILES
from app.errors import InvalidInput

# A checkpoint states neither.
MAX_CONTEXT, REACH = 4096, 1024
# Toto's config.json names no architecture, but only Toto's has this key.
MARK = "num_variate_layers_per_group"


def describe(config: dict[str, Any]) -> Family:
    return Family(
        max_context=MAX_CONTEXT,
        patch=config["patch_size"],
        levels=DECILES,
        reach=REACH,
        draw=None,
        stock=_stock,
    )


def _stock(folder: Path, device: str) -> Network:
    import torch

    try:
        from toto2 import Toto2GluonTSModelConfig, Toto2Model
    except ModuleNotFoundError as error:
        raise InvalidInput(
            "a Toto backbone needs the toto extra: `pip install '.[toto]'` in a checkout"
        ) from error

    model = Toto2Model.from_pretrained(folder).to(device)

    def network(contexts: Floats, steps: int) -> Floats:
        inputs = {
            "target": _hold_last(contexts)[:, None],
            "target_mask": ~np.isnan(contexts)[:, None],
            "series_ids": np.zeros((len(contexts), 1), np.int64),
        }
        quantiles = model.forecast(
            {name: torch.tensor(array, device=device) for name, array in inputs.items()},
            steps,
            # The guards of the maker's own evaluation, for short and for nearly flat contexts.
            scaler_fallback_min_obs=Toto2GluonTSModelConfig.scaler_fallback_min_obs,
            quantile_real_cap_k=Toto2GluonTSModelConfig.quantile_real_cap_k,
        )
        return quantiles[:, :, 0].cpu().numpy().swapaxes(0, 1)

    return network


def _hold_last(contexts: Floats) -> Floats:
    """Fill gaps with the value before them, since Toto ignores the mask in the last patch."""
    observed = ~np.isnan(contexts)
    first = observed.argmax(axis=1, keepdims=True)
    latest = np.maximum.accumulate(np.where(observed, np.arange(contexts.shape[1]), first), axis=1)
    return np.take_along_axis(contexts, latest, axis=1)
