"""RAFT's retrieval: the train windows that correlate best with a query, at one block size."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from app.arrays import Floats, Ints
from workers.studies.regime.data import Record

BLOCKS = (4, 2, 1)
TOP, TEMPERATURE = 20, 0.1


class Corpus:
    """A query's neighbours are found when it is first asked for, and kept."""

    def __init__(self, record: Record, window: int, horizon: int, block: int) -> None:
        self._window, self._horizon, self._block = window, horizon, block
        self._train_end = record.train_end
        rows = torch.tensor(record.values.T, dtype=torch.float32)
        # [row, channel]: the mean of the block that starts at each row.
        self._means = rows.unfold(0, block, 1).mean(dim=2).contiguous()
        self._stored = torch.tensor(record.origins(window, horizon)[0])
        self._keys = self._key(self._stored)
        self._found = torch.full((len(rows), TOP), -1)
        self._weights = torch.zeros(len(rows), TOP)

    def futures(self, origins: Tensor) -> Tensor:
        """The weighted mean future [query, channel, horizon / block], less its last block."""
        new = origins[self._found[origins, 0] < 0]
        if len(new):
            self._search(new)
        found, weights = self._found[origins].numpy(), self._weights[origins].numpy()
        steps = self._horizon // self._block
        mean = torch.from_numpy(_mix(self._means.numpy(), found, weights, steps, self._block))
        return (mean - mean[:, -1:]).mT

    def _key(self, origins: Tensor) -> Tensor:
        blocks = self._means[origins[:, None] + torch.arange(-self._window, 0, self._block)]
        flat = (blocks - blocks[:, -1:]).flatten(1)
        return torch.nn.functional.normalize(flat - flat.mean(dim=1, keepdim=True))

    def _search(self, origins: Tensor) -> None:
        similarity = self._key(origins) @ self._keys.T
        # A train query must not find the windows that overlap its own.
        reach = self._window + self._horizon
        for row, origin in zip(similarity.numpy(), origins.tolist(), strict=True):
            if origin < self._train_end:
                place = origin - self._window
                row[max(place - reach + 1, 0) : place + reach] = -np.inf
        best = similarity.topk(TOP)
        self._found[origins] = self._stored[best.indices]
        self._weights[origins] = (best.values / TEMPERATURE).softmax(dim=1).nan_to_num()


@njit(cache=True)
def _mix(means: Floats, found: Ints, weights: Floats, steps: int, block: int) -> Floats:
    """Gathering every neighbour's future first would take most of the training time."""
    mixed = np.zeros((len(found), steps, means.shape[1]), np.float32)
    for query in range(len(found)):
        for place in range(found.shape[1]):
            start, weight = found[query, place], weights[query, place]
            for step in range(steps):
                source, target = means[start + step * block], mixed[query, step]
                for channel in range(len(source)):
                    target[channel] += weight * source[channel]
    return mixed
