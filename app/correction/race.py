"""RACE's evidence: align the neighbours' residuals, keep those that agree, and average them.

After "RACE: Residual-Aware Test-Time Adaptation for Neighbor-Rich Time-Series Foundation Model
Forecasting". docs/methods.md says which settings are ours.
"""

from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.correction.windows import Correction, Library, Neighbors, Queries

KEY = "raw-z"
NEIGHBORS = 60
RATIO_LIMIT = 4.0
ZERO_SCALE = 1e-6
MAD_THRESHOLD = 2.5
MAD_TO_DEVIATION = 1.4826
# A residual whose root mean square is over this many of the query's deviations is not evidence.
REACH = 10.0


@dataclass(frozen=True)
class Evidence:
    """Residuals here are dimensionless: times `scale`, they are in the query's units."""

    neighbors: Neighbors
    scale: Floats  # [query]
    aligned: Floats  # [query, k, horizon]: NaN where not usable
    kept: Bools  # [query, k]
    proposal: Floats  # [query, horizon]

    @property
    def shift(self) -> Floats:
        return self.scale[:, None] * self.proposal


def scale_of(magnitude: Floats) -> Floats:
    """A context's mean absolute value. Only zero is lifted, so tiny units work like any others."""
    return np.where(magnitude > 0, magnitude, ZERO_SCALE)


def mean_where(values: Floats | Bools, where: Bools, axis: int) -> Floats:
    """The mean of the chosen values, and 0 where none is chosen."""
    return np.where(where, values, 0.0).sum(axis=axis) / np.maximum(where.sum(axis=axis), 1)


def align(neighbors: Neighbors, scale: Floats) -> Floats:
    """Divide each residual by its own scale, and multiply by the clipped ratio to the query's."""
    own = scale_of(neighbors.magnitude)
    ratio = (own / scale[:, None]).clip(1 / RATIO_LIMIT, RATIO_LIMIT)
    return neighbors.residual * (neighbors.deviation / own * ratio)[:, :, None]


def within_reach(aligned: Floats, deviation: Floats) -> Floats:
    """Blank the neighbours whose residuals dwarf `deviation` [query], in the same units.

    A neighbour that was all zero and then woke has a residual of millions. So has any ordinary
    neighbour, when the query is a small swing on a high level.
    """
    size = np.sqrt(mean_where(aligned**2, ~np.isnan(aligned), axis=2))
    return np.where((size <= REACH * deviation[:, None])[:, :, None], aligned, np.nan)


def consensus(aligned: Floats, threshold: float = MAD_THRESHOLD) -> Bools:
    """Which neighbours [query, k] are neither displaced from the others nor more variable.

    At least half of the valid ones are kept: the least anomalous, and of equals the nearest.
    """
    usable = ~np.isnan(aligned)
    valid = np.asarray(usable.any(axis=2))
    departure = aligned - mean_where(aligned, usable, axis=1)[:, None]
    displacement = mean_where(departure, usable, axis=2)
    variation = np.sqrt(mean_where((departure - displacement[:, :, None]) ** 2, usable, axis=2))
    # Differences as small as rounding must not be standardised into anomalies.
    noise = 1e-9 * np.where(usable, np.abs(aligned), 0).max(axis=(1, 2))[:, None]
    displaced, variable = _robust_scores(np.stack([displacement, variation]), valid, noise)
    anomaly = np.where(valid, np.maximum(np.abs(displaced), variable), np.inf)
    rank = anomaly.argsort(axis=1, kind="stable").argsort(axis=1)
    return (anomaly <= threshold) | (rank < (valid.sum(axis=1, keepdims=True) + 1) // 2)


def _robust_scores(values: Floats, valid: Bools, noise: Floats) -> Floats:
    """Standardise [statistic, query, k] by its MAD, or by its deviation where the MAD vanishes."""
    centred = values - _median_where(values, valid)
    spread = MAD_TO_DEVIATION * _median_where(np.abs(centred), valid)
    if (spread <= noise).any():
        about_mean = values - mean_where(values, valid, axis=-1)[..., None]
        deviation = np.sqrt(mean_where(about_mean**2, valid, axis=-1))[..., None]
        spread = np.where(spread > noise, spread, deviation)
    return centred / np.where(spread > noise, spread, np.inf)


def _median_where(values: Floats, valid: Bools) -> Floats:
    """Several times faster than `np.nanmedian` on one query."""
    ordered = np.sort(np.where(valid, values, np.inf), axis=-1)
    count, queries = valid.sum(axis=1), np.arange(len(valid))
    middle = (ordered[:, queries, (count - 1) // 2] + ordered[:, queries, count // 2]) / 2
    return np.where(count > 0, middle, 0.0)[..., None]


def propose(aligned: Floats, kept: Bools) -> Floats:
    """The mean [query, horizon] of the kept residuals; 0 at a step that none of them observed."""
    return mean_where(aligned, kept[:, :, None] & ~np.isnan(aligned), axis=1)


def weigh(queries: Queries, neighbors: Neighbors) -> Evidence:
    """Turn neighbours, found by any key, into a proposal."""
    scale = scale_of(queries.descriptors.magnitude)
    aligned = within_reach(align(neighbors, scale), queries.descriptors.deviation / scale)
    kept = consensus(aligned)
    return Evidence(neighbors, scale, aligned, kept, propose(aligned, kept))


def gather(queries: Queries, library: Library) -> Evidence:
    return weigh(queries, library.search(queries, key=KEY, k=NEIGHBORS))


def shifted(queries: Queries, shift: Floats, applied: Bools) -> Floats:
    """Move every quantile by `shift` [query, horizon] where `applied`, keeping within bounds."""
    return queries.bounded(queries.frozen + np.where(applied[:, None], shift, 0.0)[:, None])


def explain(found: Ints, kept: Ints) -> list[str]:
    return [_reason(*counts) for counts in zip(found.tolist(), kept.tolist(), strict=True)]


def _reason(found: int, kept: int) -> str:
    if not found:
        return "the memory holds no window that was complete by this origin"
    if not kept:
        return "no similar window has errors on this series' scale"
    return f"shifted by the mean error of {kept} of {found} similar windows"


class RaceTf:
    """RACE without training: every proposal is applied."""

    def correct(self, queries: Queries, library: Library) -> Correction:
        evidence = gather(queries, library)
        found, kept = evidence.neighbors.count, evidence.kept.sum(axis=1)
        return Correction(
            quantiles=shifted(queries, evidence.shift, kept > 0),
            applied=kept > 0,
            reasons=explain(found, kept),
            neighbors=found,
            kept=kept,
            gate=np.full(len(queries), np.nan),
        )
