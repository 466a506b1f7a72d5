"""A backbone with a way to consult the train rows, trained as one network."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from app.correction.symbols import ORDER
from workers.studies.regime import corpus
from workers.studies.regime.data import Record
from workers.studies.regime.symbol_tables import STATES, diffused, exact_table, states_before
from workers.training.spm import WIDTH

FAN_BINS = 4
GTR_CYCLE, GTR_KERNEL = 168, 25


class Plain(nn.Module):
    """`windows` are [batch, channel, window], and `origins` [batch] the rows that follow them."""

    def __init__(self, network: nn.Module, record: Record, window: int, horizon: int) -> None:
        super().__init__()
        self.network = network

    def forward(self, windows: Tensor, origins: Tensor) -> Tensor:
        return self.network(windows)

    def loss(self, windows: Tensor, origins: Tensor, truth: Tensor) -> Tensor:
        return mse_loss(self.forward(windows, origins), truth)


class Spm(Plain):
    """The paper's projection starts at random, where the service's starts as the identity."""

    def __init__(
        self, network: nn.Module, record: Record, window: int, horizon: int, diffuse: bool = False
    ) -> None:
        super().__init__(network, record, window, horizon)
        states = np.stack([states_before(values, record.train_end) for values in record.values])
        tables = [exact_table(train, horizon) for train in record.train]
        if diffuse:
            tables = list(map(diffused, tables, states[:, ORDER : record.train_end], strict=True))
        self.payloads = torch.tensor(np.concatenate(tables), dtype=torch.float32)
        self.rows = torch.tensor(states.T + STATES * np.arange(len(states)))
        self.project = nn.Sequential(
            nn.Linear(horizon, WIDTH), nn.ReLU(), nn.Linear(WIDTH, horizon)
        )
        self.gates = nn.Parameter(torch.zeros(len(states), 1))

    def forward(self, windows: Tensor, origins: Tensor) -> Tensor:
        retrieved = self.project(nn.functional.embedding(self.rows[origins], self.payloads))
        return torch.lerp(self.network(windows), retrieved, self.gates.sigmoid())


class Fan(Plain):
    """Frequency adaptive normalisation (Ye et al. 2024)."""

    def __init__(self, network: nn.Module, record: Record, window: int, horizon: int) -> None:
        super().__init__(network, record, window, horizon)
        self.embed = nn.Sequential(nn.Linear(window, 64), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(64 + window, 128), nn.ReLU(), nn.Linear(128, horizon))

    def forward(self, windows: Tensor, origins: Tensor) -> Tensor:
        main, rest = self._parts(windows)
        return main + rest

    def loss(self, windows: Tensor, origins: Tensor, truth: Tensor) -> Tensor:
        (main, rest), wanted = self._parts(windows), strongest_bins(truth)
        apart = mse_loss(main, wanted) + mse_loss(rest, truth - wanted)
        return mse_loss(main + rest, truth) + apart

    def _parts(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        main = strongest_bins(windows)
        return self.head(torch.cat([self.embed(main), windows], 2)), self.network(windows - main)


def strongest_bins(values: Tensor) -> Tensor:
    spectrum = torch.fft.rfft(values)
    bins = (spectrum.real**2 + spectrum.imag**2).topk(FAN_BINS).indices
    kept = torch.zeros_like(spectrum).scatter(2, bins, spectrum.gather(2, bins))
    return torch.fft.irfft(kept, values.shape[2])


class Gtr(Plain):
    """Global temporal retrieval (Cao et al. 2026)."""

    def __init__(self, network: nn.Module, record: Record, window: int, horizon: int) -> None:
        super().__init__(network, record, window, horizon)
        self.cycle = nn.Parameter(torch.zeros(GTR_CYCLE, len(record.values)))
        self.along_time = nn.Linear(window, window)
        self.fuse = nn.Sequential(
            nn.Conv1d(2, 1, GTR_KERNEL, padding="same", bias=False), nn.Dropout(0.1)
        )

    def forward(self, windows: Tensor, origins: Tensor) -> Tensor:
        rows = (origins[:, None] + torch.arange(windows.shape[2])) % GTR_CYCLE
        pairs = torch.stack([windows, self.along_time(self.cycle[rows].mT)], dim=2)
        return self.network(windows + self.fuse(pairs.flatten(0, 1)).view_as(windows))


class Raft(Plain):
    """Retrieval-augmented forecasting (Han et al. 2025)."""

    def __init__(self, network: nn.Module, record: Record, window: int, horizon: int) -> None:
        super().__init__(network, record, window, horizon)
        self.corpora = [corpus.Corpus(record, window, horizon, block) for block in corpus.BLOCKS]
        self.stretch = nn.ModuleList(nn.Linear(horizon // size, horizon) for size in corpus.BLOCKS)
        self.join = nn.Linear(2 * horizon, horizon)

    def forward(self, windows: Tensor, origins: Tensor) -> Tensor:
        last = windows[:, :, -1:]
        pairs = zip(self.stretch, self.corpora, strict=True)
        retrieved = torch.stack([stretch(own.futures(origins)) for stretch, own in pairs]).sum(0)
        return last + self.join(torch.cat([self.network(windows - last), retrieved], dim=2))


PLUGINS: dict[str, Callable[[nn.Module, Record, int, int], Plain]] = {
    "plain": Plain,
    "SPM": Spm,
    "SPM diffusion": partial(Spm, diffuse=True),
    "FAN": Fan,
    "GTR": Gtr,
    "RAFT": Raft,
}
