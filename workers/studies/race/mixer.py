"""TS-RAG (Ning et al. 2025): mix the futures of similar windows into Chronos-Bolt's decoder."""

from copy import deepcopy
from pathlib import Path
from pickle import UnpicklingError

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from app.arrays import Floats, Ints
from app.backbones.tails import level_weights
from app.errors import InvalidInput
from workers.studies.race.bolt import embeddings, hidden, load_bolt, standardised
from workers.studies.race.comparators import retrieved
from workers.studies.race.trial import Trial
from workers.studies.windows import HORIZON, SEED, chunks
from workers.training.batches import at_most

NEIGHBORS, HEADS, DROPOUT = 10, 8, 0.2
RATE, BATCH, PATIENCE = 3e-5, 256, 3


class Mixer(nn.Module):
    """Its layers have the published checkpoint's names."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def two_layers(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))

        self.encode_mlp = two_layers(HORIZON, width)
        self.mha = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.ffn = two_layers(width, width)
        self.gate_layer = two_layers(width, 1)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, decoded: Tensor, futures: Tensor) -> Tensor:
        tokens = torch.cat([decoded[:, None], self.encode_mlp(futures)], dim=1)
        tokens = tokens + self.mha(tokens, tokens, tokens, need_weights=False)[0]
        tokens = tokens + self.dropout(self.ffn(tokens))
        shares = self.gate_layer(tokens).sigmoid().softmax(dim=1)
        return decoded + self.dropout((shares * tokens).sum(dim=1))

    def load(self, path: Path) -> None:
        try:
            if path.suffix == ".safetensors":
                weights = load_file(path)
            else:
                weights = torch.load(path, map_location="cpu", weights_only=True)
            weights = {name.removeprefix("module."): value for name, value in weights.items()}
            self.load_state_dict({name: weights[name] for name in self.state_dict()})
        except (OSError, KeyError, RuntimeError, SafetensorError, UnpicklingError) as error:
            raise InvalidInput(f"{path.name} holds no mixer for this backbone: {error}") from error


def ts_rag(trial: Trial, *, train: bool = True) -> Floats:
    """The mixer starts from the operator's weights if there are any, and otherwise at random."""
    bolt = load_bolt(trial.backbone, trial.study.settings.cache_dir)
    levels, keys = bolt.quantiles[:, None], embeddings(trial)
    torch.manual_seed(SEED)
    mixer = Mixer(bolt.config.d_model)
    if trial.study.options.mixer:
        mixer.load(trial.study.options.mixer)

    def inputs(rows: Ints) -> list[Tensor]:
        found = [retrieved(trial, keys, part, NEIGHBORS)[:, :, -HORIZON:] for part in chunks(rows)]
        decoded = hidden(trial, trial.backbone, rows, decoded=True)
        return [torch.tensor(decoded), torch.tensor(np.concatenate(found)).float().nan_to_num()]

    def forecast(decoded: Tensor, futures: Tensor) -> Tensor:
        quantiles = bolt.output_patch_embedding(mixer(decoded, futures))
        return quantiles.view(len(decoded), len(levels), -1)[:, :, :HORIZON]

    def labelled(part: str, count: int) -> list[Tensor]:
        rows = at_most(trial.windows.parts[part], count)
        _, mean, deviation = standardised(trial.windows.contexts(rows))
        truth = (trial.windows.truth[rows] - mean) / np.where(deviation > 0, deviation, np.nan)
        return [*inputs(rows), torch.tensor(truth).float()]

    def loss(decoded: Tensor, futures: Tensor, truth: Tensor) -> Tensor:
        error = truth.nan_to_num()[:, None] - forecast(decoded, futures)
        return (
            torch.maximum(levels * error, (levels - 1) * error) * ~truth.isnan()[:, None]
        ).mean()

    if train:
        count = trial.profile.mixer_windows
        fit, select = labelled("fit", count), labelled("select", count // 5)
        optimiser = torch.optim.AdamW(mixer.parameters(), RATE)
        least, best_epoch, best = np.inf, 0, mixer.state_dict()
        for epoch in range(trial.profile.mixer_epochs):
            mixer.train()
            for batch in torch.randperm(len(fit[0])).split(BATCH):
                optimiser.zero_grad()
                loss(*(column[batch] for column in fit)).backward()
                optimiser.step()
            mixer.eval()
            with torch.no_grad():
                error = loss(*select).item()
            if error < least:
                least, best_epoch, best = error, epoch, deepcopy(mixer.state_dict())
            elif epoch - best_epoch >= PATIENCE:
                break
        mixer.load_state_dict(best)

    mixer.eval()
    with torch.no_grad():
        own = forecast(*inputs(trial.test)).sort(dim=1).values.numpy()
    _, mean, deviation = standardised(trial.windows.contexts(trial.test))
    scores = level_weights(tuple(bolt.chronos_config.quantiles)) @ own
    return mean[:, None] + deviation[:, None] * scores
