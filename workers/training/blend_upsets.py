"""Troubles that a collection may never have had, so that fitting to it does not unlearn them."""

from dataclasses import replace

import numpy as np

from app.arrays import Floats, Ints
from app.backbones.base import Backbone
from app.correction.scoring import spread
from app.correction.windows import Queries
from workers.training.examples import Examples

SHARE = 0.035  # of the windows, for each kind
# How many of the newest slots stay as they are, the size of a shift in deviations, and of a factor.
KEPT_SLOTS, SHIFTS, FACTORS = (48, 600), (1, 15), (1.5, 6)
FEWEST_OLDER = 64


def with_upsets(examples: Examples) -> tuple[Examples, Ints]:
    """A few records begin late, or left another level for good a while ago. No outcome changes.

    Their rows are returned too.
    """
    random, histories = np.random.default_rng(0), list(examples.queries.histories)
    draws, upset = random.random(len(histories)), []
    for row in np.flatnonzero(draws < 3 * SHARE):
        kept, size, factor = np.exp(random.uniform(*np.log([KEPT_SLOTS, SHIFTS, FACTORS]).T))
        older, newer = np.split(histories[row], [-int(kept)])
        if len(older) < FEWEST_OLDER or np.isnan(newer).all():
            continue
        sign = random.choice([-1, 1])
        if draws[row] < SHARE:
            older = older[:0]
        elif draws[row] < 2 * SHARE:
            older = older + sign * size * spread(histories[row])
        else:
            older = older * factor**sign
        histories[row] = np.concatenate([older, newer])
        upset.append(row)
    queries = replace(examples.queries, histories=histories, frozen=examples.queries.frozen.copy())
    rows = np.array(upset, np.int64)
    if examples.backbone and upset:
        # Forecasts from the true context would teach the network to trust the backbone too much.
        queries.frozen[rows] = _forecast_anew(queries.take(rows), examples.backbone)
    return replace(examples, queries=queries), rows


def _forecast_anew(queries: Queries, backbone: Backbone) -> Floats:
    frozen = queries.bounded(backbone.forecast(queries.contexts, queries.frame.horizon))
    return np.where(np.isfinite(frozen).all(axis=(1, 2), keepdims=True), frozen, queries.frozen)
