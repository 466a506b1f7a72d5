"""Completed windows, searched by nearness under the legality rule."""

import threading

import numpy as np

from app.arrays import Floats, Ints
from app.correction.keys import KEYS
from app.correction.windows import ANONYMOUS, Frame, Neighbors, Queries
from app.memory.index import SAMPLES_PER_CELL, VectorIndex, cells_for
from app.memory.table import Records, Table
from app.timeline import is_legal

__all__ = ["Memory", "Records"]

# A wider key is pooled to this width for the index, which then only draws up a shortlist.
INDEX_WIDTH = 64
SHORTLIST = 256
# Rows handled at once: this bounds scratch memory, and how long an add keeps a search waiting.
CHUNK = 2048


def shorten(keys: Floats) -> Floats:
    """Project wide keys onto blocks of adjacent values. No distance grows."""
    width = keys.shape[1]
    if width > INDEX_WIDTH:
        edges = np.arange(INDEX_WIDTH + 1) * width // INDEX_WIDTH
        keys = np.add.reduceat(keys, edges[:-1], axis=1) / np.sqrt(np.diff(edges), dtype=np.float32)
    largest = float(np.finfo(np.float16).max)
    return keys.clip(-largest, largest)


class Memory:
    """One collection's windows. Any method may be called from any thread."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._table = Table(frame)
        self._indexes: dict[str, VectorIndex] = {}
        # A change holds both locks. Building an index holds only the first, so searches go on.
        self._changing = threading.Lock()
        self._reading = threading.Lock()

    def __len__(self) -> int:
        with self._reading:
            return len(self._table)

    def ids(self) -> Ints:
        with self._reading:
            return self._table.ids[self._table.rows()]

    def count_legal(self, origins: Ints) -> Ints:
        """How many windows are over by each origin."""
        with self._reading:
            table = self._table
            counts = np.full(len(origins), len(table))
            for query in np.flatnonzero(~is_legal(table.latest_end, origins)):
                counts[query] = np.count_nonzero(is_legal(table.ends[: table.used], origins[query]))
            return counts

    def add(self, records: Records) -> None:
        """Remember windows. A window replaces any earlier one with its id."""
        _, from_end = np.unique(records.ids[::-1], return_index=True)
        latest = len(records.ids) - 1 - from_end
        with self._changing:
            for start in range(0, len(latest), CHUNK):
                which = latest[start : start + CHUNK]
                with self._reading:
                    self._drop(records.ids[which])
                    rows = self._table.put(records, which)
                    for key, index in self._indexes.items():
                        index.add(shorten(self._keys(key, rows)), rows)
            self._rebuild_outgrown()

    def remove(self, ids: Ints) -> None:
        """Forget windows. Ids that are not present are passed over."""
        with self._changing:
            with self._reading:
                self._drop(np.asarray(ids, np.int64))
            self._rebuild_outgrown()

    def warm(self, key: str) -> None:
        """Build a key's index now, so that its first search need not."""
        if key not in self._indexes:
            with self._changing:
                if key not in self._indexes:
                    self._build(key)

    def search(self, queries: Queries, *, key: str, k: int) -> Neighbors:
        """Each query's `k` nearest windows of those over by its origin. Ties go to the lower id."""
        self.warm(key)
        size, table = len(queries), self._table
        found = Neighbors(
            count=np.zeros(size, np.int64),
            distance=np.full((size, k), np.inf, np.float32),
            residual=np.full((size, k, self._frame.horizon), np.nan, np.float32),
            deviation=np.ones((size, k)),
            magnitude=np.ones((size, k)),
            series=np.full((size, k), ANONYMOUS),
        )
        keys = KEYS[key](queries.descriptors, self._frame)
        vectors = shorten(keys)
        is_wide = keys.shape[1] > INDEX_WIDTH
        for query, origin in enumerate(queries.origins.tolist()):
            with self._reading:
                distances, rows = self._nearest(
                    key, vectors[query, None], origin, max(k, SHORTLIST) if is_wide else k
                )
                if is_wide:
                    apart = self._keys(key, rows) - keys[query]
                    distances, rows = self._best(np.einsum("ij,ij->i", apart, apart), rows, k)
                found.count[query] = count = len(rows)
                found.distance[query, :count] = distances
                found.residual[query, :count] = table.residual[rows]
                found.deviation[query, :count] = table.deviation[rows]
                found.magnitude[query, :count] = table.magnitude[rows]
                found.series[query, :count] = table.series[rows]
        return found

    def _nearest(self, key: str, vector: Floats, origin: int, count: int) -> tuple[Floats, Ints]:
        table = self._table
        all_legal = is_legal(table.latest_end, origin)
        legal = None if all_legal else is_legal(table.ends[: table.used], origin)
        return self._best(*self._indexes[key].nearest(vector, count, legal), count)

    def _best(self, distances: Floats, rows: Ints, count: int) -> tuple[Floats, Ints]:
        order = np.lexsort((self._table.ids[rows], distances))[:count]
        return distances[order], rows[order]

    def _keys(self, key: str, rows: Ints) -> Floats:
        return KEYS[key](self._table.descriptors(rows), self._frame)

    def _drop(self, ids: Ints) -> None:
        rows = self._table.find(ids)
        if len(rows):
            for index in self._indexes.values():
                index.remove(rows)
            self._table.wipe(rows)

    def _rebuild_outgrown(self) -> None:
        for key, index in list(self._indexes.items()):
            if not index.suits(len(self._table)):
                self._build(key)

    def _build(self, key: str) -> None:
        rows = self._table.rows()
        cells = cells_for(len(rows))
        sample = np.random.default_rng(0).permutation(rows)[: cells * SAMPLES_PER_CELL]
        vectors = [shorten(self._keys(key, part)) for part in _chunks(sample)]
        index = VectorIndex(np.vstack(vectors), cells)
        for part in _chunks(rows):
            index.add(shorten(self._keys(key, part)), part)
        with self._reading:
            self._indexes[key] = index


def _chunks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // CHUNK + 1)
