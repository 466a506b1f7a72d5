"""The blend's training data: a sample of each window's steps, packed for quick drawing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.correction.blend.evidence import FARTHEST, Evidence
from app.correction.blend.network import encode
from app.correction.quantiles import MEDIAN
from app.correction.windows import Queries
from workers.training.batches import batches, join
from workers.training.examples import Examples, Progress

TEMPER = 0.9
# Early steps have small errors, but alerts read them, so a step counts by its lead to this power.
LEAD_POWER = -0.5


@dataclass(frozen=True)
class Table:
    window: Floats  # [window, feature]
    errors: Floats  # [window, 3, EXPERTS]
    steps: Floats  # [window, place, feature]: half precision
    points: Floats  # [window, place, point]: half precision
    gaps: Floats  # [window, place, LEVELS - 1]: half precision
    truth: Floats  # [window, place]: from the frozen median, in units
    emphasis: Floats  # [window, place]: 1 on average over a horizon
    unit: Floats  # [window]: 0 where there is nothing to learn


def tabulate(
    examples: Examples, evidence: Evidence, places: int, random: np.random.Generator
) -> Table:
    """Keep `places` observed steps of each window, repeating them if it has fewer."""
    inputs, queries = encode(evidence), examples.queries
    observed = ~np.isnan(examples.truth)
    count = observed.sum(axis=1, keepdims=True)
    order = np.argsort(random.random(observed.shape) + ~observed, axis=1)
    chosen = np.take_along_axis(order, np.arange(places) % np.maximum(count, 1), axis=1)
    rows = np.arange(len(examples))[:, None]
    truth = (examples.truth - queries.frozen[:, MEDIAN]) / evidence.unit[:, None]
    emphasis = np.arange(1, queries.frame.horizon + 1, dtype=np.float32) ** LEAD_POWER
    return Table(
        inputs.window[..., 0],
        inputs.errors[..., 0],
        inputs.steps[rows, :, chosen].astype(np.float16),
        inputs.points[rows, chosen].clip(-FARTHEST, FARTHEST).astype(np.float16),
        inputs.gaps[rows, :, chosen].astype(np.float16),
        np.nan_to_num(truth[rows, chosen]).clip(-FARTHEST, FARTHEST).astype(np.float32),
        emphasis[chosen] / emphasis.mean(),
        np.where(evidence.usable & (count[:, 0] > 0), evidence.unit, 0.0),
    )


def tabulate_all(
    examples: Examples, find: Callable[[Queries], Evidence], places: int, progress: Progress
) -> Table:
    random, pieces = np.random.default_rng(0), []
    for batch in batches(np.arange(len(examples))):
        chosen = examples.take(batch)
        pieces.append(tabulate(chosen, find(chosen.queries), places, random))
        progress(float(batch[-1]) / len(examples))
    return join(pieces)


def weigh_windows(examples: Examples, table: Table, rows: Ints) -> Floats:
    """What an error of one unit costs in each of `rows`, as a share of its series' deviation."""
    series, truth = examples.queries.series[rows], examples.truth[rows]
    unit = table.unit[rows]
    scaled = np.empty(len(rows))
    order = np.argsort(series)
    for own in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
        scaled[own] = unit[own] / max(np.nanstd(truth[own]), np.median(unit[own]) / 2)
    importance = np.zeros(len(examples))
    # Untempered, a few large bursts would be most of the loss, and be learned by heart.
    importance[rows] = scaled**TEMPER / np.mean(scaled**TEMPER)
    return importance
