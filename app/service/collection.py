"""A collection as one transaction sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats
from app.correction.windows import Frame
from app.service.plausible import plausible
from app.service.spec import Serving, Spec
from app.store import blocks
from app.store.collections import CollectionRow
from app.store.exclusions import ExclusionRow
from app.store.series import Series


@dataclass(frozen=True)
class Collection:
    row: CollectionRow
    spec: Spec
    serving: Serving
    exclusions: Sequence[ExclusionRow]

    @property
    def id(self) -> int:
        return self.row.id

    @property
    def name(self) -> str:
        return self.row.name

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.spec.step, self.serving.context, self.serving.horizon)

    def time_of(self, series: Series, slot: int) -> int:
        return slot * self.spec.step + series.phase

    def slot_at(self, series: Series, seconds: float) -> int:
        return int((seconds - series.phase) // self.spec.step)

    def slot_from(self, series: Series, seconds: float) -> int:
        """The first slot that begins at or after a time."""
        return self.slot_at(series, seconds - 1e-3) + 1

    def timezone_of(self, series: Series | None) -> str:
        return (series and series.timezone) or self.spec.timezone

    def slots_within(self, series: Series, starts: int, ends: int) -> tuple[int, int]:
        """The first and last slot that a time range, less its end, touches."""
        return self.slot_at(series, starts), self.slot_at(series, ends - 1)

    def masked(self, series: Series, start: int, values: Floats) -> Floats:
        """Values from slot `start` on, with excluded slots and impossible values as gaps."""
        values = plausible(values, self.spec)
        for exclusion in self.exclusions:
            if exclusion.series_id in (None, series.id):
                first, last = self.slots_within(series, exclusion.starts, exclusion.ends)
                if last >= start and first < start + len(values):
                    values = values.copy()
                    values[max(first - start, 0) : last + 1 - start] = np.nan
        return values

    def record(self, connection: Connection, series: Series, start: int, stop: int) -> Floats:
        """The slots from `start` up to `stop` as models and scores see them."""
        return self.masked(series, start, blocks.read(connection, series.key, start, stop))
