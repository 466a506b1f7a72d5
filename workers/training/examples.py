"""The completed windows that a method is fitted on, and their split in time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.correction.windows import Correction, FittedMethod, Queries

# Reports the share of a task that is done. It raises when the task has been cancelled.
Progress = Callable[[float], None]

# Where the fit, select and calibrate parts end, as shares of each series' span of origins.
PART_ENDS = (0.68, 0.77, 0.86)


@dataclass(frozen=True)
class Examples:
    queries: Queries
    truth: Floats  # [query, horizon]: NaN where nothing was observed

    def __len__(self) -> int:
        return len(self.queries)

    def take(self, rows: Ints) -> "Examples":
        return Examples(self.queries.take(rows), self.truth[rows])


@dataclass(frozen=True)
class Split:
    """Rows of `Examples`, oldest part first. Nothing may be learned from `held_out`'s truth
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
    """Cut each series' windows into four parts. No future in the first three reaches the fourth."""
    part = np.searchsorted(PART_ENDS, _places_in_time(queries.series, queries.origins))
    _, member = np.unique(queries.series, return_inverse=True)
    held_out_from = np.full(member.max() + 1, np.inf)
    np.minimum.at(held_out_from, member[part == 3], queries.origins[part == 3])
    ends = queries.origins + queries.frame.horizon * queries.frame.step
    part[(part < 3) & (ends > held_out_from[member])] = -1
    return Split(*(np.flatnonzero(part == index) for index in range(4)))


def cut_older(queries: Queries, split: Split, ends: tuple[float, ...]) -> list[Ints]:
    """Cut each series' windows before the held-out ones at these shares of their span.

    The split's own last parts can be empty: on a short record, all their futures reach too far.
    """
    rows = np.sort(np.concatenate([split.fit, split.select, split.calibrate]))
    part = np.searchsorted(ends, _places_in_time(queries.series[rows], queries.origins[rows]))
    return [rows[part == index] for index in range(len(ends) + 1)]


def _places_in_time(series: Ints, origins: Ints) -> Floats:
    """Where each window lies in its series' span of origins, from 0 to 1.

    A fleet's series have a window or two each, so every series is shifted by a seeded share of
    the usual distance between its windows. Any cut then parts the fleet in the same proportion.
    """
    keys, member, counts = np.unique(series, return_inverse=True, return_counts=True)
    first, last = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    np.minimum.at(first, member, origins)
    np.maximum.at(last, member, origins)
    within = (origins - first[member]) / np.maximum(last - first, 1)[member]
    shifts = np.random.default_rng(0).random(len(keys))
    return (within * (counts - 1)[member] + shifts[member]) / counts[member]


def separate_horizons(queries: Queries) -> int:
    """About how many of the windows could be kept if none might overlap another."""
    spans = queries.origins // (queries.frame.horizon * queries.frame.step)
    return len(np.unique(np.column_stack([queries.series, spans]), axis=0))
