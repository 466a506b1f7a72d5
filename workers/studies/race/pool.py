"""The windows that may be evidence, under the paper's rule, which is looser than the service's.

A window of the query's own parent must be over by the origin. Any other is always legal.
"""

from dataclasses import replace

import numpy as np
import torch

from app.arrays import Bools, Floats, Ints
from app.correction.windows import ANONYMOUS, Descriptors, Frame, Neighbors, Queries
from app.memory.memory import Memory, Records
from app.timeline import is_legal
from workers.studies.windows import CONTEXT, HORIZON, Windows
from workers.training.batches import batches, join

ALWAYS = -(2**62)
NONE = -1


class Pool:
    """A `Library`. A window's *place* is its position in `rows`."""

    def __init__(self, windows: Windows, rows: Ints, frozen: Floats) -> None:
        self.rows, self._windows = rows, windows
        names = [(one.subset, one.parent) for one in windows.series]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self.parents = np.array([numbers[name] for name in names])  # [series]
        self._subsets = np.unique(windows.of_series("subset"), return_inverse=True)[1]
        self._records = windows.records(rows, frozen)
        self._memory = Memory(Frame(int(windows.steps[0]), CONTEXT, HORIZON))
        self._ends = np.full(len(rows), ALWAYS)
        self._remember(np.arange(len(rows)))

    def search(self, queries: Queries, *, key: str, k: int) -> Neighbors:
        found = self.search_places(queries, key=key, k=k)
        return replace(found, series=self._series_at(found.series))

    def search_places(self, queries: Queries, *, key: str, k: int) -> Neighbors:
        """By the service's memory. The answer's `series` holds places."""
        parents, pieces = self.parents[queries.series], []
        for run in np.split(np.arange(len(queries)), np.flatnonzero(np.diff(parents)) + 1):
            if len(run):
                # The memory applies its own rule to these ends, so the others never bar a window.
                ends = self._ends_for(parents[run[:1]])[0]
                changed, self._ends = np.flatnonzero(ends != self._ends), ends
                self._remember(changed)
            pieces.append(self._memory.search(queries.take(run), key=key, k=k))
        return join(pieces)

    def nearest(self, keys: Floats, rows: Ints, k: int, scope: str = "all") -> tuple[Floats, Ints]:
        """Distances and places by an exact search of any `keys` [window, width]; NONE pads."""
        stored = torch.tensor(keys[self.rows])
        distances, places = [], []
        for batch in batches(rows):
            apart = torch.cdist(torch.tensor(keys[batch]), stored).square()
            apart[torch.tensor(~self._allowed(batch, scope))] = torch.inf
            best = apart.topk(min(k, len(stored)), largest=False)
            distances.append(best.values.numpy())
            places.append(best.indices.where(best.values.isfinite(), NONE).numpy())
        return np.concatenate(distances), np.concatenate(places)

    def neighbors(self, distances: Floats, places: Ints) -> Neighbors:
        found, described = places != NONE, self._records.descriptors
        return Neighbors(
            count=found.sum(axis=1),
            distance=distances,
            residual=np.where(found[:, :, None], self._records.residual[places], np.nan),
            deviation=np.where(found, described.deviation[places], 1),
            magnitude=np.where(found, described.magnitude[places], 1),
            series=self._series_at(places),
        )

    def _ends_for(self, parents: Ints) -> Ints:
        is_kin = self.parents[self._records.series] == parents[:, None]
        return np.where(is_kin, self._records.ends, ALWAYS)

    def _allowed(self, rows: Ints, scope: str) -> Bools:
        origins = self._windows.origins[rows, None]
        legal = is_legal(self._ends_for(self.parents[self._windows.owners[rows]]), origins)
        is_alike = self._subsets[self.rows] == self._subsets[rows, None]
        scopes = {
            "all": True,
            "own subset": is_alike,
            "other subsets": ~is_alike,
            "past only": is_legal(self._records.ends, origins),
        }
        return legal & scopes[scope]

    def _series_at(self, places: Ints) -> Ints:
        return np.where(places == NONE, ANONYMOUS, self._records.series[places])

    def _remember(self, places: Ints) -> None:
        described = Descriptors(*(v[places] for v in vars(self._records.descriptors).values()))
        residual = self._records.residual[places]
        self._memory.add(Records(places, places, self._ends[places], described, residual))
