"""Quantiles of a weighted set of points.

Mixing chances, not values, means that a wild expert with little weight cannot move the median, and
that a series with two levels is forecast at one of them, not halfway.
"""

import numpy as np

from app.arrays import Floats, Ints
from app.correction.blend.kernels import kernel

# A slice around each decile, and one beyond it at either end.
EDGES = np.append(np.arange(0.05, 1, 0.1), 1)
WIDTHS = np.diff(EDGES, prepend=0)
PLACE_BITS = 255


def pool(points: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The mean of the points in each slice of weight up to one of the EDGES, and the point there.

    `points` is float32 [column, at most 256], expert by expert. Each expert's points divide its
    share [column, expert] equally, and a column's shares add up to 1.
    """
    # Each point carries its place in its lowest bits, so a plain sort does the work of an argsort.
    keys = points.view(np.int32) & ~PLACE_BITS | np.arange(points.shape[1], dtype=np.int32)
    keys.view(np.float32).sort(axis=1)
    means, cuts = np.empty((2, len(points), len(EDGES)), np.float32)
    each = points.shape[1] // shares.shape[1]
    weights = np.repeat(shares / each, each, axis=1)
    _slice(points, weights, keys, means, cuts)
    return means, cuts


@kernel
def _slice(points: Floats, weights: Floats, keys: Ints, means: Floats, cuts: Floats) -> None:
    last = points.shape[1] - 1
    for column in range(len(points)):
        rank, low = 0, 0.0
        place = keys[column, 0] & PLACE_BITS
        reached = np.float64(weights[column, place])
        for index in range(len(EDGES)):
            total, at = 0.0, low
            while reached < EDGES[index] and rank < last:
                total += (reached - at) * points[column, place]
                at, rank = reached, rank + 1
                place = keys[column, rank] & PLACE_BITS
                reached += weights[column, place]
            total += (EDGES[index] - at) * points[column, place]
            means[column, index] = total / WIDTHS[index]
            cuts[column, index], low = points[column, place], EDGES[index]


@kernel
def pool_gradient(points: Floats, cuts: Floats, slopes: Floats, experts: int) -> Floats:
    """Turn a loss' `slopes` by the means into its slopes by the shares, up to a constant.

    Weight given to a point below a cut pushes as much weight at the cut out of the slices below.
    """
    gradient = np.zeros((len(points), experts), np.float32)
    by_point, each = np.empty(points.shape[1], np.float32), points.shape[1] // experts
    for column in range(len(points)):
        by_point[:] = 0
        for index in range(len(EDGES)):
            rate, cut = slopes[column, index] / WIDTHS[index], np.float32(np.inf)
            if index + 1 < len(EDGES):
                rate -= slopes[column, index + 1] / WIDTHS[index + 1]
                cut = cuts[column, index]
            middle = min(cuts[column, len(EDGES) // 2], cut)
            for place in range(points.shape[1]):
                by_point[place] += np.float32(rate) * (min(points[column, place], cut) - middle)
        for expert in range(experts):
            for place in range(expert * each, (expert + 1) * each):
                gradient[column, expert] += by_point[place] / np.float32(each)
    return gradient
