"""The completed windows that a method is fitted on, and their split in time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.backbones.base import Backbone
from app.correction.windows import Correction, FittedMethod, Queries

# Reports the share of a task that is done. It raises when the task has been cancelled.
Progress = Callable[[float], None]

# Where the fit, select and calibrate parts end, as shares of each series' span of origins.
PART_ENDS, HELD_OUT_FROM = (0.68, 0.77), 0.86


@dataclass(frozen=True)
class Examples:
    queries: Queries
    truth: Floats  # [query, horizon]: NaN where nothing was observed
    backbone: Backbone | None = None  # what made the frozen forecasts, where it is at hand

    def __len__(self) -> int:
        return len(self.queries)

    def take(self, rows: Ints) -> Examples:
        return Examples(self.queries.take(rows), self.truth[rows], self.backbone)


@dataclass(frozen=True)
class Split:
    """Rows of `Examples`, oldest part first. No weight may be learned from `held_out`'s truth
    before `Trained.held_out` has been forecast."""

    fit: Ints
    select: Ints
    calibrate: Ints
    held_out: Ints


@dataclass(frozen=True)
class Trained:
    method: FittedMethod
    held_out: Correction  # for `Split.held_out`, by weights that never saw those windows


def split_in_time(queries: Queries) -> Split:
    """Cut each series' windows in four. No future in its first three parts reaches its fourth.

    Where every series has one window, whole series are held out.
    """
    series, origins = queries.series, queries.origins
    is_newest = _within_span(series, origins) > HELD_OUT_FROM
    if not is_newest.any():
        is_newest = _staggered(series, origins) > HELD_OUT_FROM
    held_out, older = np.flatnonzero(is_newest), np.flatnonzero(~is_newest)
    part = np.searchsorted(PART_ENDS, HELD_OUT_FROM * _staggered(series[older], origins[older]))
    is_clear = are_over_before(queries, older, held_out)
    fit, select, calibrate = (older[is_clear & (part == index)] for index in range(3))
    return Split(fit, select, calibrate, held_out)


def are_over_before(queries: Queries, rows: Ints, later: Ints) -> Bools:
    """Which of `rows` have futures that end before their series' `later` windows begin."""
    _, member = np.unique(queries.series, return_inverse=True)
    begins = np.full(member.max() + 1, np.inf)
    np.minimum.at(begins, member[later], queries.origins[later])
    ends = queries.origins[rows] + queries.frame.horizon * queries.frame.step
    return ends <= begins[member[rows]]


def cut_older(queries: Queries, split: Split, ends: tuple[float, ...]) -> list[Ints]:
    """Cut each series' windows before the held-out ones at these shares of their span.

    The split's own last parts can be empty: on a short record, all their futures reach too far.
    """
    rows = np.sort(np.concatenate([split.fit, split.select, split.calibrate]))
    part = np.searchsorted(ends, _staggered(queries.series[rows], queries.origins[rows]))
    return [rows[part == index] for index in range(len(ends) + 1)]


def _within_span(series: Ints, origins: Ints) -> Floats:
    """Where each window lies in its series' span of origins, from 0 to 1."""
    keys, member = np.unique(series, return_inverse=True)
    first, last = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    np.minimum.at(first, member, origins)
    np.maximum.at(last, member, origins)
    return (origins - first[member]) / np.maximum(last - first, 1)[member]


def _staggered(series: Ints, origins: Ints) -> Floats:
    """The same, with each series shifted by a seeded share of the distance between its windows.

    So any cut parts a fleet in proportion, even if its series have a window or two each. Series
    then overlap in time across the cut, which is why the held-out windows are not cut this way.
    """
    _, member, counts = np.unique(series, return_inverse=True, return_counts=True)
    shifts = np.random.default_rng(0).random(len(counts))
    return (_within_span(series, origins) * (counts - 1)[member] + shifts[member]) / counts[member]


def separate_horizons(queries: Queries) -> int:
    """About how many of the windows could be kept if none might overlap another."""
    spans = queries.origins // (queries.frame.horizon * queries.frame.step)
    return len(np.unique(np.column_stack([queries.series, spans]), axis=0))
