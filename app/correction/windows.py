"""What every correction method reads and returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.correction.quantiles import MEDIAN, within_bounds
from app.timeline import DAY, utc_offset

ANONYMOUS = -1


@dataclass(frozen=True)
class Frame:
    """The shape of a collection's windows: seconds a slot, and slots before and from an origin."""

    step: int
    context: int
    horizon: int

    @property
    def lookback(self) -> int:
        """Slots of a series' own record that methods see: three weeks and a context, if it fits."""
        return min(max(21 * DAY // self.step, 4096), 12_288) + self.context


@dataclass(frozen=True)
class Descriptors:
    """Windows as the memory keeps them. Every search key is a function of these alone."""

    shape: Floats  # [window, context + horizon]: context and frozen median, z-normalised; gaps 0
    center: Floats  # [window]: the context's mean
    deviation: Floats  # [window]: the context's deviation, floored above zero
    magnitude: Floats  # [window]: the context's mean absolute value, RACE's scale
    day_phase: Floats  # [window]: the origin's local time of day, from 0 to 1


@dataclass(frozen=True)
class Queries:
    """Windows to correct. A history ends before its origin, so whatever it yields is legal."""

    frame: Frame
    series: Ints  # [query]: a key that is stable within a collection, or ANONYMOUS
    origins: Ints  # [query]: Unix seconds
    timezones: Sequence[str]
    histories: Sequence[Floats]  # 1 to `lookback` float64 slots each, newest last, NaN for gaps
    frozen: Floats  # [query, LEVELS, horizon]: float64, sorted and within bounds
    bounds: Floats  # [query, 2]: lowest and highest possible value, infinite where there is none

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Ints) -> Queries:
        return Queries(
            self.frame,
            self.series[rows],
            self.origins[rows],
            [self.timezones[row] for row in rows.tolist()],
            [self.histories[row] for row in rows.tolist()],
            self.frozen[rows],
            self.bounds[rows],
        )

    def bounded(self, quantiles: Floats) -> Floats:
        """Sort [query, level, step] and keep it within each query's bounds."""
        return within_bounds(np.sort(quantiles, axis=1), self.bounds)

    @cached_property
    def local_origins(self) -> Ints:
        """What each query's own clock reads at its origin, in seconds since it read 1970."""
        offsets = list(map(utc_offset, self.timezones, self.origins.tolist(), strict=True))
        return self.origins + np.array(offsets, np.int64)

    @cached_property
    def contexts(self) -> Floats:
        return stack_contexts(self.histories, self.frame.context)

    @cached_property
    def descriptors(self) -> Descriptors:
        observed = ~np.isnan(self.contexts)
        count = np.maximum(observed.sum(axis=1), 1)
        values = np.where(observed, self.contexts, 0.0)
        center = values.sum(axis=1) / count
        centred = np.where(observed, values - center[:, None], 0.0)
        forecast = self.frozen[:, MEDIAN] - center[:, None]
        magnitude = np.abs(values).sum(axis=1) / count
        # A flat context has no deviation of its own, so its level lends one.
        floor = np.where(magnitude > 0, 1e-10 * magnitude, 1e-6)
        deviation = np.maximum(np.sqrt((centred**2).sum(axis=1) / count), floor)
        shape = (np.hstack([centred, forecast]) / deviation[:, None]).clip(-30, 30)
        day_phase = self.local_origins % DAY / DAY
        return Descriptors(shape.astype(np.float32), center, deviation, magnitude, day_phase)


def stack_contexts(histories: Sequence[Floats], length: int) -> Floats:
    """The last `length` slots of each history as [query, length], with NaN before short ones."""
    contexts = np.full((len(histories), length), np.nan)
    for row, history in zip(contexts, histories, strict=True):
        row[length - min(length, len(history)) :] = history[-length:]
    return contexts


@dataclass(frozen=True)
class Neighbors:
    """Each query's nearest legal windows, nearest first. Places past its `count` are padding."""

    count: Ints  # [query]
    distance: Floats  # [query, k]: squared Euclidean; inf in padding
    residual: Floats  # [query, k, horizon]: truth less frozen median, in deviations; NaN if unseen
    deviation: Floats  # [query, k]: 1 in padding
    magnitude: Floats  # [query, k]: 1 in padding
    series: Ints  # [query, k]: ANONYMOUS in padding


class Library(Protocol):
    """Completed windows, searched under the legality rule."""

    def search(self, queries: Queries, *, key: str, k: int) -> Neighbors:
        """Find neighbours by one of the keys in `app.correction.keys`."""
        ...


@dataclass(frozen=True)
class Correction:
    """A method's answer. Where `applied` is false, `quantiles` are the frozen ones."""

    quantiles: Floats  # [query, LEVELS, horizon]: sorted and within bounds
    applied: Bools  # [query]
    reasons: Sequence[str]  # why each was applied or not, in words, naming no series or value
    neighbors: Ints  # [query]: legal windows found
    kept: Ints  # [query]: those of them that were used
    gate: Floats  # [query]: the method's trust in its correction, from 0 to 1; NaN if it has none


class Method(Protocol):
    """A way to correct forecasts. A query's answer never depends on the others in its batch."""

    def correct(self, queries: Queries, library: Library) -> Correction: ...


class FittedMethod(Method, Protocol):
    def to_files(self) -> dict[str, bytes]:
        """Its state as safetensors, XGBoost's own format, ONNX or JSON. Never pickle."""
        ...

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self: ...
