"""Unix time, in whichever unit it was written."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from app.arrays import Floats


def epoch_scale(typical: float) -> float:
    """Milliseconds in one unit of a Unix time of this size. Headings are often wrong about it."""
    for limit, scale in ((1e11, 1000.0), (1e14, 1.0), (1e17, 1e-3)):
        if abs(typical) < limit:
            return scale
    return 1e-6


def epoch_ms(numbers: Floats) -> Floats:
    """Milliseconds, in the one unit that most of the numbers are in. NaN stays NaN."""
    known = np.sort(numbers[np.isfinite(numbers)])
    if not len(known):
        return np.full(len(numbers), np.nan)
    return np.clip(numbers, -1e30, 1e30) * epoch_scale(known[len(known) // 2])


def iso_ms(text: Any) -> float:
    """Milliseconds of an ISO 8601 time, taken as UTC if it has no zone. NaN if it is none."""
    try:
        moment = datetime.fromisoformat(text)
    except TypeError, ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000
