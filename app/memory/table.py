"""The memory's windows, packed in columns: about 950 bytes each at context 512 and horizon 64."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.correction.windows import Descriptors, Frame

# Shapes are held in 8 bits, with a range for each block, so a spike blurs only its own block.
BLOCK = 32
# The end of a free row. No origin is that late, so the row is never legal.
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Records:
    """Completed windows."""

    ids: Ints  # [window]
    series: Ints  # [window]
    ends: Ints  # [window]: Unix seconds at which the last slot is over
    descriptors: Descriptors
    residual: Floats  # [window, horizon]: truth less frozen median, in deviations; NaN if unseen


class Table:
    """A window keeps its row until it is removed; the row is then wiped and used again.

    Not thread-safe. Columns grow in place, so no view of one may outlive a call to `put`.
    """

    def __init__(self, frame: Frame) -> None:
        self._width = frame.context + frame.horizon
        self._blocks = -(-self._width // BLOCK)
        self._free: list[int] = []
        self._highest_id = np.iinfo(np.int64).min
        self.used = 0  # rows below this hold a window or are free
        self.latest_end = np.iinfo(np.int64).min  # no window ends after this
        self.ids = np.zeros(0, np.int64)
        self.series = np.zeros(0, np.int64)
        self.ends = np.zeros(0, np.int64)
        self.residual = np.zeros((0, frame.horizon), np.float32)
        self.center = np.zeros(0)
        self.deviation = np.zeros(0)
        self.magnitude = np.zeros(0)
        self._day_phase = np.zeros(0)
        self._codes = np.zeros((0, self._blocks, BLOCK), np.uint8)
        self._low = np.zeros((0, self._blocks, 1), np.float16)
        self._span = np.zeros((0, self._blocks, 1), np.float16)

    def __len__(self) -> int:
        return self.used - len(self._free)

    def rows(self) -> Ints:
        return np.flatnonzero(self.ends[: self.used] != NEVER)

    def find(self, ids: Ints) -> Ints:
        """The rows of those ids that are present."""
        known = ids[ids <= self._highest_id]
        if not len(known):
            return known
        rows = np.flatnonzero(np.isin(self.ids[: self.used], known))
        return rows[self.ends[rows] != NEVER]

    def put(self, records: Records, which: Ints) -> Ints:
        """Store `records[which]`, whose ids are not present, and return their rows."""
        rows = self._claim(len(which))
        descriptors = records.descriptors
        self.ids[rows] = records.ids[which]
        self.series[rows] = records.series[which]
        self.ends[rows] = records.ends[which]
        largest = np.finfo(np.float32).max
        self.residual[rows] = records.residual[which].clip(-largest, largest)
        self.center[rows] = descriptors.center[which]
        self.deviation[rows] = descriptors.deviation[which]
        self.magnitude[rows] = descriptors.magnitude[which]
        self._day_phase[rows] = descriptors.day_phase[which]
        self._pack(rows, descriptors.shape[which])
        self._highest_id = max(self._highest_id, int(self.ids[rows].max()))
        self.latest_end = max(self.latest_end, int(self.ends[rows].max()))
        return rows

    def wipe(self, rows: Ints) -> None:
        for column in self._columns():
            column[rows] = 0
        self.ends[rows] = NEVER
        self._free += rows.tolist()

    def descriptors(self, rows: Ints) -> Descriptors:
        blocks = self._codes[rows].astype(np.float32)
        blocks *= self._span[rows].astype(np.float32) / 255
        blocks += self._low[rows].astype(np.float32)
        return Descriptors(
            blocks.reshape(len(rows), self._blocks * BLOCK)[:, : self._width],
            self.center[rows],
            self.deviation[rows],
            self.magnitude[rows],
            self._day_phase[rows],
        )

    def _pack(self, rows: Ints, shape: Floats) -> None:
        filled = np.minimum(np.arange(self._blocks * BLOCK), self._width - 1)
        blocks = shape.take(filled, axis=1).reshape(len(rows), self._blocks, BLOCK)
        low = blocks.min(axis=2, keepdims=True).astype(np.float16)
        above = blocks - low
        span = above.max(axis=2, keepdims=True).astype(np.float16)
        above *= 255 / np.where(span > 0, span, np.inf).astype(np.float32)
        self._codes[rows] = above.round().clip(0, 255)
        self._low[rows], self._span[rows] = low, span

    def _claim(self, count: int) -> Ints:
        reused = [self._free.pop() for _ in range(min(count, len(self._free)))]
        fresh = np.arange(self.used, self.used + count - len(reused))
        self.used += len(fresh)
        if self.used > len(self.ids):
            # Resizing in place never holds two copies, and small steps waste little.
            capacity = self.used + self.used // 32 + 64
            for column in self._columns():
                column.resize((capacity, *column.shape[1:]), refcheck=False)
        return np.concatenate([np.array(reused, np.int64), fresh])

    def _columns(self) -> list[np.ndarray]:
        return [value for value in vars(self).values() if isinstance(value, np.ndarray)]
