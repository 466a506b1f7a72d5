"""Troubles that a collection may never have had, so that fitting to it does not unlearn them."""

from dataclasses import replace

import numpy as np

from app.correction.scoring import spread
from workers.training.examples import Examples

SHARE = 0.035  # of the windows, for each kind
# How many of the newest slots stay as they are, and the size of a shift in deviations.
KEPT_SLOTS, SHIFTS = (48, 600), (1, 15)
FEWEST_OLDER = 64


def with_upsets(examples: Examples) -> Examples:
    """A few records begin late, or left another level for good a while ago. No outcome changes."""
    random, histories = np.random.default_rng(0), list(examples.queries.histories)
    draws = random.random(len(histories))
    for row in np.flatnonzero(draws < 2 * SHARE):
        kept, size = np.exp(random.uniform(*np.log([KEPT_SLOTS, SHIFTS]).T))
        older, newer = np.split(histories[row], [-int(kept)])
        if len(older) >= FEWEST_OLDER:
            shift = random.choice([-1, 1]) * size * spread(histories[row])
            histories[row] = newer if draws[row] < SHARE else np.concatenate([older + shift, newer])
    return replace(examples, queries=replace(examples.queries, histories=histories))
