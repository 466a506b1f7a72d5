"""What a series' own record says about its future.

An *expert* is a set of lags. The record, shifted by each of them, gives a sample of values for
every step, and the same shifts over the newest slots show how well the expert has been doing.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from app.arrays import Floats, Ints
from app.correction.blend import kernels
from app.correction.blend.kernels import HINDCAST, HINDCAST_SCORES, SAMPLE_STATISTICS
from app.correction.windows import Frame
from app.timeline import DAY

CALENDAR_EXPERTS = ("last_days", "many_days", "weeks", "latest", "usual")
SEARCHED_EXPERTS = ("short_cycle", "long_cycle", "same_detail", "same_stretch", "same_state")
RECORD_EXPERTS = CALENDAR_EXPERTS + SEARCHED_EXPERTS
PATHS = ("short_ar", "long_ar", "short_trend", "long_trend")

LONGEST_MATCH = 256
NEVER = 1 << 30


@dataclass(frozen=True)
class RecordEvidence:
    samples: Floats  # [query, RECORD_EXPERTS, SAMPLE_STATISTICS, step]: NaN without a sample
    hindcasts: Floats  # [query, RECORD_EXPERTS, HINDCAST_SCORES]
    paths: Floats  # [query, PATHS, step]
    latest: Floats  # [query, HINDCAST]: the newest slots with gaps filled, newest first


def read_records(records: list[Floats], frame: Frame) -> RecordEvidence:
    """Consult each float32 record, which must hold at least one value."""
    shape = (len(records), len(RECORD_EXPERTS))
    samples = np.full((*shape, SAMPLE_STATISTICS, HINDCAST + frame.horizon), np.nan, np.float32)
    hindcasts = np.zeros((*shape, HINDCAST_SCORES), np.float32)
    paths = np.zeros((len(records), len(PATHS), frame.horizon), np.float32)
    latest = np.empty((len(records), HINDCAST), np.float32)
    for row, record in enumerate(records):
        filled, detail = np.empty_like(record), np.empty_like(record)
        kernels.fill_gaps(record, filled, detail)
        experts = calendar_lags(frame.step) + search_lags(record, filled, detail, frame.horizon)
        for expert, (lags, cycle) in enumerate(experts):
            lags = lags[(lags > 0) & (lags <= len(record))]
            copies = np.empty((len(lags), HINDCAST + frame.horizon), np.float32)
            kernels.shifted_copies(record, lags, cycle, copies)
            kernels.summarize(copies, samples[row, expert])
            kernels.score_hindcast(record, samples[row, expert, 2], hindcasts[row, expert])
        extrapolate(filled, paths[row])
        latest[row] = filled.take(len(record) - 1 - np.arange(HINDCAST), mode="clip")
    return RecordEvidence(samples[..., HINDCAST:], hindcasts, paths, latest)


@cache
def calendar_lags(step: int) -> list[tuple[Ints, int]]:
    """Lags and cycle of each of the CALENDAR_EXPERTS."""

    def multiples(seconds: int, count: int) -> Ints:
        return np.rint(np.arange(1, count + 1) * max(seconds / step, 1)).astype(np.int64)

    # A record of very short steps holds few days, and its jobs run by the hour.
    day, week = (DAY, 7 * DAY) if step >= 60 else (3600, DAY)
    weeks = (multiples(week, 3)[:, None] + np.arange(-1, 2)).ravel()
    usual = np.cumsum(np.arange(32) * 2 + 7)
    return [
        (multiples(day, 3), NEVER),
        (multiples(day, 21), NEVER),
        (weeks, NEVER),
        (np.arange(1, 17), 1),
        (usual, 1),
    ]


def search_lags(
    record: Floats, filled: Floats, detail: Floats, horizon: int
) -> list[tuple[Ints, int]]:
    """Lags and cycle of each of the SEARCHED_EXPERTS: where the record looked as it does now."""
    match = min(LONGEST_MATCH, len(record) // 8 * 4)
    values, details = filled[::-1].copy(), detail[::-1].copy()
    by_detail = np.zeros(len(record) - match, np.float32)
    kernels.add_distances(details, 0, match, 1.0, by_detail)
    short = kernels.best_period(by_detail, 2, 32, 12)
    long = kernels.best_period(by_detail, 33, 2048, 6)

    # A moment that fell into a gap was never seen, however well its filling matches.
    by_value = np.where(np.isnan(record[::-1][: len(by_detail)]), np.inf, 0).astype(np.float32)
    same_detail, same_stretch, same_state = (np.zeros(n, np.int64) for n in (8, 12, 24))
    kernels.closest_lags(by_detail + by_value, 2, same_detail)
    kernels.add_distances(values, 0, min(match, 4), 1.0, by_value)
    kernels.add_distances(values, 4, min(match, 16), 0.25, by_value)
    kernels.closest_lags(by_value, min(horizon, 64, len(by_value) // 2) + 1, same_state)
    kernels.add_distances(values, 0, min(match, 96), 1.0, by_value)
    kernels.closest_lags(by_value, 2, same_stretch)
    return [
        (short * np.arange(1, 13), max(short, 1)),
        (long * np.arange(1, 9), max(long, 1)),
        (same_detail, NEVER),
        (same_stretch, NEVER),
        (same_state, NEVER),
    ]


def extrapolate(filled: Floats, paths: Floats) -> None:
    """Fill in the PATHS: two autoregressions and two lines."""
    for path, length, order in ((paths[0], 512, 32), (paths[1], 3072, 320)):
        stretch = filled[-length:]
        if len(stretch) >= 4:
            mean = stretch.mean()
            kernels.autoregress(stretch - mean, min(order, len(stretch) // 4), path)
            path += mean
    ahead = np.arange(1, paths.shape[1] + 1)
    for path, length, span in ((paths[2], 48, 6), (paths[3], 512, 24)):
        stretch = filled[-length:]
        if len(stretch) > span:
            # The median rise ignores the few spans that hold a clean-up or a spike.
            rises = np.sort(stretch[span:] - stretch[:-span])
            path[:] = rises[len(rises) // 2] / span * ahead
