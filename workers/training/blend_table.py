"""The blend's training data: a sample of each window's steps, packed for quick drawing."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.correction.blend.evidence import FARTHEST, Evidence
from app.correction.blend.network import encode
from app.correction.quantiles import MEDIAN
from workers.training.examples import Examples


@dataclass(frozen=True)
class Table:
    window: Floats  # [window, feature]
    errors: Floats  # [window, 3, EXPERTS]
    steps: Floats  # [window, place, feature]: half precision
    points: Floats  # [window, place, point]: half precision
    gaps: Floats  # [window, place, LEVELS - 1]: half precision
    truth: Floats  # [window, place]: from the frozen median, in units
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
    return Table(
        inputs.window[..., 0],
        inputs.errors[..., 0],
        inputs.steps[rows, :, chosen].astype(np.float16),
        inputs.points[rows, chosen].clip(-FARTHEST, FARTHEST).astype(np.float16),
        inputs.gaps[rows, :, chosen].astype(np.float16),
        np.nan_to_num(truth[rows, chosen]).clip(-FARTHEST, FARTHEST).astype(np.float32),
        np.where(evidence.usable & (count[:, 0] > 0), evidence.unit, 0.0),
    )
