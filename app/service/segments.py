"""Readings as callers give them, and the checks that they pass before anything is stored."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app import limits
from app.arrays import Floats, Ints
from app.errors import InvalidInput, TooLarge
from app.service.plausible import check_unit
from app.service.spec import Spec


@dataclass(frozen=True)
class Segment:
    """Readings of one series: one a step from `start`, or each at its own time."""

    id: str
    values: Floats  # NaN for gaps
    start: float | None = None  # Unix seconds
    times: Ints | None = None  # Unix milliseconds
    timezone: str | None = None
    source: str | None = None
    counter: bool = False  # the values are running totals, to be stored as rates
    on_grid: bool = False  # `start` is a slot's own, and says nothing of the sender's clock


def check_id(name: str) -> None:
    if not name or "\0" in name or len(name.encode()) > limits.MAX_ID_BYTES:
        raise InvalidInput(
            f"Series {name[:80]!r}: id must be 1 to {limits.MAX_ID_BYTES} bytes of text, "
            "with no NUL character."
        )


def check_time(seconds: float, where: str) -> None:
    if seconds < limits.EARLIEST_TIME:
        raise InvalidInput(f"{where} is before the year 1900.")
    if seconds > time.time() + limits.MAX_SECONDS_AHEAD:
        raise InvalidInput(
            f"{where} is more than a day ahead of the clock. "
            "Times are RFC 3339 or Unix seconds, not milliseconds."
        )


def check_series_count(count: int) -> None:
    if count > limits.MAX_SERIES_A_REQUEST:
        raise TooLarge(f"A request may hold at most {limits.MAX_SERIES_A_REQUEST} series.")


def check_segments(segments: Sequence[Segment], spec: Spec) -> None:
    check_series_count(len(segments))
    if sum(len(segment.values) for segment in segments) > limits.MAX_READINGS_A_REQUEST:
        raise TooLarge(f"A request may hold at most {limits.MAX_READINGS_A_REQUEST} readings.")
    timed = [segment.times for segment in segments if segment.times is not None]
    times = np.concatenate([np.zeros(1, np.int64), *timed])
    latest = time.time() + limits.MAX_SECONDS_AHEAD
    # Thousands of short segments are checked as one, and apart only to name the culprit.
    in_range = times.min() / 1000 >= limits.EARLIEST_TIME and times.max() / 1000 <= latest
    for segment in segments:
        check_id(segment.id)
        where = f"Series {segment.id!r}"
        check_unit(segment.values, spec, where)
        if segment.start is not None:
            check_time(segment.start, f"{where}: start")
            end = segment.start + (len(segment.values) - 1) * spec.step
            check_time(max(end, segment.start), f"{where}: the last of values")
        elif not in_range and segment.times is not None and len(segment.times):
            check_time(segment.times.min() / 1000, f"{where}: one of timestamps")
            check_time(segment.times.max() / 1000, f"{where}: one of timestamps")
    if segments:
        values = np.concatenate([segment.values for segment in segments])
        if (huge := np.abs(values) > limits.MAX_MAGNITUDE).any():
            ends = np.cumsum([len(segment.values) for segment in segments])
            culprit = segments[int(np.searchsorted(ends, huge.argmax(), side="right"))]
            raise InvalidInput(
                f"Series {culprit.id!r}: values must lie within ±{limits.MAX_MAGNITUDE:g}."
            )
