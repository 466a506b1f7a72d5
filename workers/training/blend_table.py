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
    hindcasts: Floats  # [window, feature]
    steps: Floats  # [window, place, feature]: half precision
    terms: Floats  # [window, place, term]: half precision
    truth: Floats  # [window, place]: from the frozen median, in units
    floor: Floats  # [window, place]: the lowest possible value, likewise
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

    def in_units(values: Floats) -> Floats:
        distance = (values - queries.frozen[:, MEDIAN]) / evidence.unit[:, None]
        return np.nan_to_num(distance[rows, chosen]).clip(-FARTHEST, FARTHEST).astype(np.float32)

    return Table(
        inputs.window[..., 0],
        inputs.hindcasts[..., 0],
        inputs.steps[rows, :, chosen].astype(np.float16),
        inputs.terms[rows, :, chosen].clip(-FARTHEST, FARTHEST).astype(np.float16),
        in_units(examples.truth),
        in_units(queries.bounds[:, :1]),
        np.where(evidence.usable & (count[:, 0] > 0), evidence.unit, 0.0),
    )
