"""A short search key: what a window has just done, what the backbone expects, and when."""

import numpy as np

from app.arrays import Floats
from app.correction.windows import Descriptors, Frame

RECENT_STEPS = 64
CONTEXT_POOLS, FORECAST_POOLS = 16, 8
CLOCK_WEIGHT = 2.0


def pooled_means(values: Floats, pools: int) -> Floats:
    width = values.shape[1]
    starts = np.arange(min(pools, width)) * width // min(pools, width)
    return np.add.reduceat(values, starts, axis=1) / np.diff(starts, append=width)


def recent_key(descriptors: Descriptors, frame: Frame) -> Floats:
    recent = descriptors.shape[:, max(frame.context - RECENT_STEPS, 0) : frame.context]
    angle = 2 * np.pi * descriptors.day_phase[:, None]
    parts = [
        pooled_means(recent, CONTEXT_POOLS),
        pooled_means(descriptors.shape[:, frame.context :], FORECAST_POOLS),
        CLOCK_WEIGHT * np.sin(angle),
        CLOCK_WEIGHT * np.cos(angle),
    ]
    return np.hstack(parts, dtype=np.float32)
