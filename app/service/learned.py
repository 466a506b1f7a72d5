"""This process's copy of a collection's memory and corrector, kept in step with the store."""

import threading
import time
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from app.correction.corrector import Corrector
from app.correction.quantiles import PROBITS
from app.correction.windows import ANONYMOUS, Descriptors, Frame, Queries
from app.memory.memory import Memory, Records
from app.service.collection import Collection
from app.store import correctors, windows
from app.store.packing import unpack_rows


class Learned:
    def __init__(self, collection: Collection) -> None:
        self.lineage = collection.serving.lineage
        self.frame = collection.frame
        self.memory = Memory(collection.frame)
        self.corrector = Corrector({})
        self.corrector_id: int | None = None
        self.used_at = time.monotonic()
        self._version = self._memory_version = self._removals = 0
        self._erasures: int | None = None
        self._warmed: Corrector | None = None
        self._lock = threading.Lock()

    def must_catch_up(self, collection: Collection) -> bool:
        """A forecast may lag behind new windows, but not behind an erasure or a new corrector."""
        row = collection.row
        return (row.erasures, row.corrector_id) != (self._erasures, self.corrector_id)

    def catch_up(self, connection: Connection, collection: Collection) -> None:
        row = collection.row
        with self._lock:
            if row.version < self._version:
                return
            if row.memory_version > self._memory_version:
                since = self._memory_version
                for rows in windows.changed_since(connection, row.id, self.lineage, since):
                    self.memory.add(_records(rows))
                self._memory_version = row.memory_version
            if row.removals != self._removals and self._erasures is not None:
                present = np.array(windows.ids(connection, row.id, self.lineage), np.int64)
                self.memory.remove(np.setdiff1d(self.memory.ids(), present))
            if row.corrector_id != self.corrector_id:
                files = correctors.files(connection, row.corrector_id) if row.corrector_id else {}
                self.corrector, self.corrector_id = Corrector(files), row.corrector_id
            self._version, self._removals, self._erasures = row.version, row.removals, row.erasures

    def warm(self) -> bool:
        """Run a new corrector once, so that no request waits for its libraries or its index.

        False if it has just been found broken.
        """
        if self._warmed is not self.corrector:
            self._warmed = corrector = self.corrector
            try:
                if method := corrector.method(corrector.choice):
                    method.correct(_any_query(self.frame), self.memory)
            except Exception:
                return False
        return True


def _any_query(frame: Frame) -> Queries:
    history = np.sin(np.arange(frame.lookback, dtype=np.float64))
    frozen = np.tile(PROBITS[:, None], (1, 1, frame.horizon))
    now, bounds = np.array([int(time.time())]), np.array([[-np.inf, np.inf]])
    return Queries(frame, np.array([ANONYMOUS]), now, ["UTC"], [history], frozen, bounds)


def _records(rows: Sequence[windows.WindowRow]) -> Records:
    ids, series, ends, *scales, shape, residual = zip(*rows, strict=True)
    descriptors = Descriptors(unpack_rows(shape, "<f2").astype(np.float32), *map(np.array, scales))
    return Records(
        np.array(ids), np.array(series), np.array(ends), descriptors, unpack_rows(residual, "<f4")
    )
