"""Train one backbone with one plug-in and score it on the test rows."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from workers.studies.cells import Result
from workers.studies.regime import data
from workers.studies.regime.data import Record
from workers.studies.regime.networks import build_network
from workers.studies.regime.plugins import PLUGINS
from workers.studies.regime.spectra import concentrations
from workers.studies.study import Study

# The paper gives no budget. This is Time-Series-Library's, whose backbones it uses.
EPOCHS, PATIENCE, BATCH, RATE = 10, 3, 32, 1e-4
SCORING_BATCH = 128


def train(
    record: Record,
    *,
    network: str,
    arm: str,
    window: int,
    horizon: int,
    seed: int,
    epochs: int,
    rate: float,
    stride: int,
) -> Result:
    fit, check, test = (torch.tensor(part[::stride]) for part in record.origins(window, horizon))
    backbone = build_network(network, window, horizon, len(record.values), seed)
    model = PLUGINS[arm](backbone, record, window, horizon)
    values = torch.tensor(record.values, dtype=torch.float32)
    spans = values.unfold(1, window + horizon, 1).transpose(0, 1)

    def cut(origins: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        both = spans[origins - window]
        return both[:, :, :window].contiguous(), origins, both[:, :, window:]

    @torch.no_grad()
    def errors(part: Tensor) -> Tensor:
        """MSE and MAE as [2, channel]."""
        model.eval()
        total = torch.zeros(2, len(values), dtype=torch.float64)
        for windows, origins, truth in map(cut, part.split(SCORING_BATCH)):
            error = model(windows, origins) - truth
            total += torch.stack([error.square().sum((0, 2)), error.abs().sum((0, 2))])
        return total / (len(part) * horizon)

    optimiser = torch.optim.Adam(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.5)
    # Its own generator, so that paired arms see the same batches.
    order = torch.Generator().manual_seed(seed)
    least, best_epoch, best = torch.inf, 0, deepcopy(model.state_dict())
    for epoch in range(1, epochs + 1):
        model.train()
        for origins in fit[torch.randperm(len(fit), generator=order)].split(BATCH):
            optimiser.zero_grad()
            model.loss(*cut(origins)).backward()
            optimiser.step()
        schedule.step()
        if (error := errors(check)[0].mean().item()) < least:
            least, best_epoch, best = error, epoch, deepcopy(model.state_dict())
        elif epoch - best_epoch >= PATIENCE:
            break
    model.load_state_dict(best)
    squared, absolute = errors(test)
    return {
        "mse": squared.mean().item(),
        "mae": absolute.mean().item(),
        "channel_mse": squared.tolist(),
        "best_epoch": best_epoch,
        "windows": len(test),
    }


def on_benchmark(study: Study, *, dataset: str, **run: Any) -> Result:
    return train(data.load_benchmark(study.data, dataset), **run)


def on_cross(study: Study, *, design: str, period: int, **run: Any) -> Result:
    return train(data.synthetic(design, period, run["seed"]), **run)


def on_diluted(study: Study, *, period: int, share: float, **run: Any) -> Result:
    record = data.diluted(period, share, run["seed"])
    return train(record, **run) | {"concentration": concentrations(record)[0]}
