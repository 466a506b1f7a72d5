"""Which windows give way when a memory is over its cap."""

import numpy as np

from app.arrays import Floats, Ints

# Of a series' places, this share goes to its lowest windows and as much again to its highest.
RARE_SHARE = 0.1
# A series with this many places keeps one of each. With fewer, being recent matters more.
PLACES_FOR_RARE = 4


def fair_shares(counts: Ints, budget: int) -> Ints:
    """Split a budget by water-filling: small claims are met, and large ones get equal parts.

    What does not divide evenly goes to the first of the large claims.
    """
    counts = np.asarray(counts, np.int64)
    if counts.sum() <= budget:
        return counts.copy()
    ascending = np.sort(counts)
    levels = (budget - (np.cumsum(ascending) - ascending)) // np.arange(len(counts), 0, -1)
    shares = np.minimum(counts, levels[np.argmax(levels < ascending)])
    shares[np.flatnonzero(counts > shares)[: budget - shares.sum()]] += 1
    return shares


def choose_evictions(*, series: Ints, ends: Ints, lows: Floats, peaks: Floats, cap: int) -> Ints:
    """Rows to drop so that `cap` remain.

    Series get fair shares. Each keeps its most extreme windows, by `lows` and `peaks` (a window's
    lowest and highest true value), and fills the rest of its share with its newest.
    """
    if len(series) <= cap:
        return np.zeros(0, np.int64)
    _, member, counts = np.unique(series, return_inverse=True, return_counts=True)
    starts = np.cumsum(counts) - counts

    def rank_by(*scores: np.ndarray) -> Ints:
        """Each window's place within its series: lowest score first, then newest first."""
        order = np.lexsort((-ends, *scores, member))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - starts[member[order]]
        return ranks

    newest = np.flatnonzero(rank_by() == 0)
    liveliest_first = member[newest[np.argsort(-ends[newest], kind="stable")]]
    shares = np.empty_like(counts)
    shares[liveliest_first] = fair_shares(counts[liveliest_first], cap)

    rare_places = np.maximum((RARE_SHARE * shares).astype(np.int64), shares >= PLACES_FOR_RARE)
    is_rare = np.minimum(rank_by(lows), rank_by(-peaks)) < rare_places[member]
    return np.flatnonzero(rank_by(~is_rare) >= shares[member])
