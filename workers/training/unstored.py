"""Examples and memory records made straight from arrays, for work that has no collection."""

from collections.abc import Sequence

import numpy as np

from app.arrays import Floats, Ints
from app.backbones.base import Backbone
from app.correction.quantiles import MEDIAN
from app.correction.windows import Frame, Queries, stack_contexts
from app.memory.memory import Records
from workers.training.examples import Examples


def cut_examples(
    frame: Frame,
    backbone: Backbone,
    records: Sequence[Floats],
    *,
    starts: Ints,
    series: Ints,
    slots: Ints,
) -> Examples:
    """The windows at `slots` of `series`. `records` are never negative, and begin at `starts`."""
    places = list(zip(series, slots, strict=True))
    histories = [records[key][max(slot - frame.lookback, 0) : slot] for key, slot in places]
    queries = Queries(
        frame,
        series,
        starts[series] + slots * frame.step,
        ["UTC"] * len(places),
        histories,
        backbone.forecast(stack_contexts(histories, frame.context), frame.horizon).clip(0),
        np.tile([0, np.inf], (len(places), 1)),
    )
    truth = [records[key][slot : slot + frame.horizon] for key, slot in places]
    return Examples(queries, np.stack(truth), backbone)


def as_records(examples: Examples, ids: Ints) -> Records:
    queries = examples.queries
    ends = queries.origins + queries.frame.horizon * queries.frame.step
    residual = (examples.truth - queries.frozen[:, MEDIAN]) / queries.descriptors.deviation[:, None]
    return Records(ids, queries.series, ends, queries.descriptors, residual)
