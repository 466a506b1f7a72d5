"""Which windows may join a memory, and the rows that they are stored as."""

import math
from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import MEDIAN
from app.correction.windows import Frame, Queries
from app.service.collection import Collection
from app.service.correcting import warm_readings
from app.store.packing import pack_quantiles
from app.timeline import DAY

# The least share of a window's context, and of its outcome, that must have been observed.
CONTEXT_SHARE, OUTCOME_SHARE = 0.5, 0.25
# A fleet's stride is set so that it takes at least this many steps to fill the memory.
FILL_STEPS = 2048


def least_stride(frame: Frame) -> int:
    """Windows closer than this are near copies."""
    return min(max(frame.horizon // 12, 1), 5)


def stride(collection: Collection, fleet_size: int) -> int:
    """Steps between a live series' windows. It shares no factor with a day, so it walks through."""
    frame = collection.frame
    steps = max(least_stride(frame), fleet_size * FILL_STEPS // collection.spec.memory_cap)
    while math.gcd(steps, max(DAY // frame.step, 1)) > 1:
        steps += 1
    return steps


def shortest_context(context: int) -> int:
    """Of an early window, which a fit may use but the memory may not."""
    return int(warm_readings(context) / CONTEXT_SHARE)


def has_full_context(history: Floats, frame: Frame) -> bool:
    observed = int(np.count_nonzero(~np.isnan(history[-frame.context :])))
    return len(history) >= frame.context and observed >= CONTEXT_SHARE * frame.context


def window_row(collection: Collection, queries: Queries, row: int, origin: int) -> dict[str, Any]:
    """A window that is waiting for its outcome. `origin` is its slot."""
    frame, descriptors = collection.frame, queries.descriptors
    return {
        "collection_id": collection.id,
        "series_id": int(queries.series[row]),
        "lineage": collection.serving.lineage,
        "origin": origin,
        "last_slot": origin + frame.horizon - 1,
        "ends": int(queries.origins[row]) + frame.horizon * frame.step,
        "settled": False,
        "center": float(descriptors.center[row]),
        "deviation": float(descriptors.deviation[row]),
        "magnitude": float(descriptors.magnitude[row]),
        "day_phase": float(descriptors.day_phase[row]),
        "shape": descriptors.shape[row].astype("<f2").tobytes(),
        "frozen": pack_quantiles(queries.frozen[row]),
    }


def outcome_columns(*, frozen: Floats, deviation: float, truth: Floats) -> dict[str, Any] | None:
    """What completes a window. None if too little of its outcome was observed."""
    observed = truth[~np.isnan(truth)]
    if len(observed) < OUTCOME_SHARE * len(truth):
        return None
    residual = ((truth - frozen[MEDIAN]) / deviation).clip(-1e30, 1e30)
    return {
        "residual": residual.astype("<f4").tobytes(),
        "low": float(observed.min()),
        "peak": float(observed.max()),
    }
