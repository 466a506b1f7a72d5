"""The sensors that a series' readings come from, and which of them wins where two overlap.

Times are milliseconds from the series' slot 0.
"""

import hashlib

import numpy as np

from app import limits
from app.arrays import Ints
from app.errors import TooLarge
from app.store.series import Series, Source
from app.timeline import DAY, REACH

# A clock that was reset dates readings years back. Those must not make a new sensor seem old.
LONGEST_SILENCE = 90 * DAY * 1000


def source_of(series: Series, name: str, times: Ints, *, step: int) -> int:
    """Take note of a source's readings, and give its place among the series'. `step` is in ms."""
    # A source is often a serial number, so only its digest is kept.
    digest = hashlib.sha256(f"{series.nonce}{name}".encode()).hexdigest()[:12] if name else ""
    silence = max(LONGEST_SILENCE, REACH * step)
    first, last = _newest_run(times, silence)
    sources = series.sources = series.sources.copy()
    for index, known in enumerate(sources):
        if known[0] != digest:
            continue
        began, reached = known[1], known[-1]  # a stored row may have only the first time
        if first > reached + silence:
            sources[index] = (digest, first, last)
        elif last >= began - silence:
            sources[index] = (digest, min(first, began), max(last, reached))
        return index
    if len(sources) >= limits.MAX_SOURCES:
        raise TooLarge(f"Series {series.name!r} is at its limit of {limits.MAX_SOURCES} sources.")
    sources.append((digest, first, last))
    return len(sources) - 1


def _newest_run(times: Ints, silence: int) -> tuple[int, int]:
    first, last = int(times.min()), int(times.max())
    if last - first > silence:
        times = np.sort(times)
        first = int(times[1:][np.diff(times) > silence].max(initial=first))
    return first, last


def ranks(sources: list[Source]) -> Ints:
    """The source that began last ranks highest."""
    return np.argsort([source[1] for source in sources], kind="stable").argsort()
