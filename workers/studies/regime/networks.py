"""The six trained backbones. Each maps [batch, channel, window] to [batch, channel, horizon]."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

MOVING_AVERAGE, PATCH = 25, 16


class DLinear(nn.Module):
    """Written here because it must start as the window's mean, as in Time-Series-Library."""

    def __init__(self, window: int, horizon: int) -> None:
        super().__init__()
        reach = MOVING_AVERAGE // 2
        sources = (torch.arange(window)[:, None] + torch.arange(-reach, reach + 1)).clip(
            0, window - 1
        )
        trend = nn.functional.one_hot(sources, window).float().mean(dim=1).T
        self.split = nn.Buffer(torch.cat([trend, torch.eye(window) - trend], dim=1))
        self.maps = nn.Linear(2 * window, horizon)
        nn.init.constant_(self.maps.weight, 1 / window)

    def forward(self, windows: Tensor) -> Tensor:
        return self.maps(windows @ self.split)


class Borrowed(nn.Module):
    """One of neuralforecast's networks, called without its trainer."""

    def __init__(self, name: str, window: int, horizon: int, channels: int, seed: int) -> None:
        from neuralforecast import models
        from neuralforecast.common._modules import TokenEmbedding

        super().__init__()
        logging.getLogger("lightning_fabric.utilities.seed").setLevel(logging.WARNING)
        wide = {"n_series": channels, "hidden_size": 128, "d_ff": 128, "e_layers": 2}
        sizes: dict[str, dict[str, Any]] = {
            "PatchTST": {"encoder_layers": 2, "patch_len": PATCH, "revin_subtract_last": False},
            "iTransformer": wide,
            "TimeXer": wide | {"patch_len": min(PATCH, window)},
            "TimeMixer": {"n_series": channels, "d_model": 16, "e_layers": 2},
            "TimesNet": {"hidden_size": 16, "conv_hidden_size": 32, "top_k": 5},
        }
        self.name = name
        self.network = getattr(models, name)(horizon, window, random_seed=seed, **sizes[name])
        if name == "TimesNet":
            # The library's reads one channel. The published one embeds them all together.
            self.network.enc_embedding.value_embedding = TokenEmbedding(channels, 16)
            self.network.projection = nn.Linear(16, channels)

    def forward(self, windows: Tensor) -> Tensor:
        if self.name == "PatchTST":
            return self._call(windows.flatten(0, 1)[:, None]).reshape(*windows.shape[:2], -1)
        if self.name == "TimesNet":
            # The library leaves this scaling to its trainer.
            mean = windows.mean(dim=2, keepdim=True)
            deviation = (windows.var(dim=2, keepdim=True, correction=0) + 1e-5).sqrt()
            return mean + deviation * self._call((windows - mean) / deviation)
        return self._call(windows)

    def _call(self, windows: Tensor) -> Tensor:
        batch = dict.fromkeys(("futr_exog", "hist_exog", "stat_exog"))
        return self.network(batch | {"insample_y": windows.mT}).mT


def build_network(name: str, window: int, horizon: int, channels: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    if name == "DLinear":
        return DLinear(window, horizon)
    return Borrowed(name, window, horizon, channels, seed)
