"""Each series' newest slots, cached so that a forecast need not read weeks of blocks."""

import threading
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Connection

from app.arrays import Floats
from app.service.collection import Collection
from app.service.draft import Change, Draft
from app.store import blocks
from app.store.series import Series

# Kept beyond the lookback, for origins a little before a series' newest reading.
SPARE_SLOTS = 128


class Tail(NamedTuple):
    """Every slot from `start` on, as of one version of the series. It is never changed."""

    version: int
    start: int
    values: Floats

    def cut(self, start: int, stop: int, change: Change | None) -> Floats:
        values = np.full(max(stop - start, 0), np.nan)
        first, last = max(start, self.start), min(stop, self.start + len(self.values))
        if last > first:
            values[first - start : last - start] = self.values[
                first - self.start : last - self.start
            ]
        if change:
            within = slice(*change.slots.searchsorted((start, stop)))
            values[change.slots[within] - start] = change.values[within]
        return values


class Histories:
    """An entry is used only with the series version that it was read at, so none goes stale."""

    def __init__(self, capacity_bytes: int) -> None:
        self._tails: LRUCache[tuple[int, int], Tail] = LRUCache(
            max(capacity_bytes, 2**20), getsizeof=lambda tail: tail.values.nbytes + 400
        )
        self._lock = threading.Lock()

    def before(
        self, connection: Connection, collection: Collection, draft: Draft, name: str, origin: int
    ) -> Floats:
        """A series' record up to `origin`, as it will be with the draft. Call before saving it."""
        stored = draft.before.get(name)
        series = draft.after.get(name) or draft.before[name]
        start = max(origin - collection.frame.lookback, series.first_slot)
        tail = Tail(0, start, np.zeros(0))
        if stored and not stored.is_empty:
            tail = self._tail(connection, stored, collection.frame.lookback + SPARE_SLOTS)
            if max(start, stored.first_slot) < tail.start:
                tail = Tail(0, start, blocks.read(connection, stored.key, start, origin))
        return collection.masked(series, start, tail.cut(start, origin, draft.changes.get(name)))

    def publish(self, collection: Collection, draft: Draft) -> None:
        """Bring cached tails up to a draft that has been committed."""
        for name, change in draft.changes.items():
            stored, series = draft.before.get(name), draft.after[name]
            if stored and (tail := self._cached(stored)):
                stop = series.last_slot + 1
                start = max(tail.start, stop - collection.frame.lookback - SPARE_SLOTS)
                self._keep(series, Tail(series.version, start, tail.cut(start, stop, change)))

    def clear(self) -> None:
        with self._lock:
            self._tails.clear()

    def _cached(self, series: Series) -> Tail | None:
        with self._lock:
            tail = self._tails.get((series.key, series.nonce))
        return tail if tail and tail.version == series.version else None

    def _keep(self, series: Series, tail: Tail) -> None:
        with self._lock:
            self._tails[series.key, series.nonce] = tail

    def _tail(self, connection: Connection, series: Series, length: int) -> Tail:
        stop = series.last_slot + 1
        start = max(series.first_slot, stop - length)
        tail = self._cached(series)
        if tail is None or tail.start > start:
            tail = Tail(series.version, start, blocks.read(connection, series.key, start, stop))
            self._keep(series, tail)
        return tail
