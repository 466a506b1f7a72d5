"""Arrays as column values."""

from collections.abc import Sequence

import numpy as np

from app.arrays import Floats
from app.correction.quantiles import LEVELS


def pack_quantiles(quantiles: Floats) -> bytes:
    """A float64 base, then [LEVELS, step] less that base in float32.

    The base is zero unless the level would drown the swing, so that zeros and counts stay exact.
    """
    low, high = quantiles.min(), quantiles.max()
    base = low if abs(low) > 100 * (high - low) else 0.0
    return np.array(base, "<f8").tobytes() + (quantiles - base).astype("<f4").tobytes()


def unpack_quantiles(data: bytes) -> Floats:
    base = np.frombuffer(data, "<f8", count=1)
    return np.frombuffer(data, "<f4", offset=8).reshape(len(LEVELS), -1) + base


def unpack_rows(rows: Sequence[bytes], dtype: str) -> Floats:
    return np.frombuffer(b"".join(rows), dtype).reshape(len(rows), -1)
