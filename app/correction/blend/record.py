"""What a series' own record says about its future.

Most *experts* are a set of lags. The record, shifted by each of them, gives a sample of values for
every step, and the same shifts over the newest slots show how well the expert has been doing.
"""

import math
from functools import cache

import numpy as np

from app.arrays import Floats, Ints
from app.correction.blend import autoregression, kernels
from app.correction.blend.calendars import Calendar, day_and_week
from app.correction.blend.kernels import HINDCAST, SAMPLE_LEVELS, kernel
from app.correction.windows import Frame

DAY_EXPERTS = ("yesterday", "last_days", "many_days", "near_days", "kindred_days", "like_days")
CALENDAR_EXPERTS = (*DAY_EXPERTS, "hours", "weeks", "moved_days", "joined_days")
STILL_EXPERTS = ("last", "latest", "usual")
LEVEL_EXPERTS = (*STILL_EXPERTS, "changes")
CYCLE_EXPERTS = ("short_cycle", "long_cycle")
ANALOGUE_EXPERTS = ("same_detail", "moved_detail", "same_stretch", "same_state", "joined_state")
AUTOREGRESSIONS = (
    "momentum",
    "daily_autoregression",
    "short_autoregression",
    "long_autoregression",
)
LAG_EXPERTS = CALENDAR_EXPERTS + LEVEL_EXPERTS + CYCLE_EXPERTS + ANALOGUE_EXPERTS
RECORD_EXPERTS = LAG_EXPERTS + AUTOREGRESSIONS
SHORT_CYCLE, LONG_CYCLE, SAME_DETAIL, MOVED_DETAIL, SAME_STRETCH, SAME_STATE, JOINED_STATE = map(
    LAG_EXPERTS.index, CYCLE_EXPERTS + ANALOGUE_EXPERTS
)
MANY_DAYS, LIKE_DAYS = map(LAG_EXPERTS.index, ("many_days", "like_days"))
BY_THE_CLOCK = [LAG_EXPERTS.index(name) for name in CALENDAR_EXPERTS if name != "hours"]
# These experts' copies are first moved to the level of so many of the newest slots.
MATCHED_SLOTS = {"moved_days": 32, "joined_days": 2, "moved_detail": 12}
MATCHED_SLOTS |= {"joined_state": 1, "changes": 1}
SPANS = np.array([MATCHED_SLOTS.get(name, 0) for name in LAG_EXPERTS])

MOST_LAGS = 24
LONGEST_MATCH = 256
NEVER = 1 << 30
# A record is smooth if its changes keep their direction this much more often than they turn.
SMOOTH_FROM = 0.15
# A change begins to count as a jump at this many times the 99th percentile, and wholly at double.
JUMP_FROM = 1.1
# How much of the later jumps is added to each of the newest slots.
EASING = np.minimum(np.arange(48, dtype=np.float32) / 40, 1)


def read_record(
    offsets: Floats,
    unit: float,
    frame: Frame,
    calendar: Calendar,
    samples: Floats,
    hindcasts: Floats,
) -> Floats:
    """Fill in each of the RECORD_EXPERTS' quantiles and scores. Returns the record without gaps.

    The record is `offsets / unit`, with at least eight slots and one value.
    """
    # Whole numbers make equally close analogues. Scaling by a power of two is exact, so the last
    # digit of the unit cannot choose among them.
    fraction, exponent = math.frexp(unit)
    record = np.ldexp(offsets, -exponent).astype(np.float32)
    filled, detail = np.empty_like(record), np.empty_like(record)
    kernels.fill_gaps(record, filled, detail)
    lags, cycles = (table.copy() for table in fixed_lags(frame.step, calendar.weekday))
    day = lags[MANY_DAYS, 0]
    if calendar.set_forward:
        lags[BY_THE_CLOCK] = calendar.on_the_clock(lags[BY_THE_CLOCK])
    search_lags(record, filled, detail, frame.horizon, lags, cycles)
    record /= fraction
    filled /= fraction
    consult(record, filled, lags, cycles, samples, hindcasts)

    eased = without_jumps(record, filled)
    autoregression.continue_changes(record[-2048:], eased[-2048:], samples[-4])
    autoregression.autoregress_daily(calendar.aligned(eased), day, 24, samples[-3])
    autoregression.autoregress(without_spikes(eased[-256:]), 24, samples[-2])
    autoregression.autoregress(eased[-3072:], 320, samples[-1])
    return filled


def without_jumps(record: Floats, filled: Floats) -> Floats:
    """A smooth record with its newest jumps spread over the slots before them.

    A sensor that is changed or lain on makes a jump, which would be carried on as a trend.
    """
    changes = np.diff(filled[-2048:])
    # A bridge over a gap keeps its direction, however rough the record is.
    signs, sizes = np.sign(changes) * ~np.isnan(np.diff(record[-2048:])), np.abs(changes)
    if len(changes) <= len(EASING) or signs[1:] @ signs[:-1] <= SMOOTH_FROM * len(changes):
        return filled
    rank, newest = int(0.99 * len(sizes)), slice(-len(EASING), None)
    limit = JUMP_FROM * np.partition(sizes, rank)[rank]
    if sizes[newest].max() <= limit:
        return filled
    # A real fall gathers speed, so the change before it in the same direction vouches for it.
    vouched = 2 * np.maximum(np.sign(changes[1:]) * changes[:-1], 0)[newest]
    jumps = changes[newest] * ((sizes[newest] - vouched) / limit - 1).clip(0, 1)
    eased = filled.copy()
    eased[-len(EASING) - 1 : -1] += EASING * jumps[::-1].cumsum()[::-1]
    return eased


def without_spikes(values: Floats) -> Floats:
    """One spike would swamp the covariances of the small swings around it."""
    newer = np.sort(values[len(values) // 2 :])
    low, high = newer[len(newer) // 10], newer[-1 - len(newer) // 10]
    return np.minimum(np.maximum(values, 1.5 * low - high / 2), 1.5 * high - low / 2)


@cache
def fixed_lags(step: int, weekday: int) -> tuple[Ints, Ints]:
    """The lags [LAG_EXPERTS, MOST_LAGS] that the calendar decides, padded with 0, and cycles."""

    def multiples(seconds: int, count: int, around: tuple[int, ...] = (0,)) -> Ints:
        lags = np.rint(np.arange(1, count + 1) * max(seconds / step, 1)).astype(np.int64)
        return (lags[:, None] + around).ravel()

    day, week = day_and_week(step)
    is_weekend = (weekday - np.arange(15)) % 7 >= 5
    fixed = {
        "yesterday": multiples(day, 1, (-1, 0, 1)),
        "last_days": multiples(day, 3),
        "many_days": multiples(day, 21),
        "near_days": multiples(day, 6, (-4, -1, 1, 4)),
        "weeks": multiples(week, 3, (-1, 0, 1)),
        "moved_days": multiples(day, 7),
        "joined_days": multiples(day, 14),
        "hours": multiples(day // 24, 24),
        "kindred_days": multiples(day, 14)[is_weekend[1:] == is_weekend[0]][:7],
        "last": np.arange(1, 4),
        "latest": np.arange(1, 21),
        "usual": np.cumsum(np.arange(24) * 4 + 7),
        "changes": np.cumsum(np.arange(24) * 2 + 13) + 51,
    }
    lags = np.zeros((len(LAG_EXPERTS), MOST_LAGS), np.int64)
    for name, own in fixed.items():
        lags[LAG_EXPERTS.index(name), : len(own)] = own
    return lags, np.where(np.isin(LAG_EXPERTS, STILL_EXPERTS), 1, NEVER)


@kernel
def search_lags(
    record: Floats, filled: Floats, detail: Floats, horizon: int, lags: Ints, cycles: Ints
) -> None:
    """Fill in the cycles' and the analogues' lags: where the record looked as it does now."""
    match = min(LONGEST_MATCH, len(record) // 8 * 4)
    values, details = filled[::-1].copy(), detail[::-1].copy()
    by_detail = np.zeros(len(record) - match, np.float32)
    kernels.add_distances(details, 0, match, 1.0, by_detail)
    for expert, shortest, longest, count in ((SHORT_CYCLE, 2, 32, 12), (LONG_CYCLE, 33, 2048, 6)):
        cycles[expert] = kernels.best_period(by_detail, shortest, longest, count)
        for multiple in range(count):
            lags[expert, multiple] = (multiple + 1) * cycles[expert]

    by_value = np.zeros(len(by_detail), np.float32)
    for lag in range(len(by_value)):
        # A moment that fell into a gap was never seen, however well its filling matches.
        if np.isnan(record[len(record) - 1 - lag]):
            by_value[lag] = by_detail[lag] = np.inf
    kernels.closest_lags(by_detail, 2, lags[SAME_DETAIL, :8])
    kernels.add_distances(values, 0, min(match, 4), 1.0, by_value)
    kernels.add_distances(values, 4, min(match, 16), 0.25, by_value)
    kernels.closest_lags(by_value, min(horizon, 64, len(by_value) // 2) + 1, lags[SAME_STATE])
    kernels.add_distances(values, 0, min(match, 96), 1.0, by_value)
    kernels.closest_lags(by_value, 2, lags[SAME_STRETCH, :12])
    days = lags[MANY_DAYS][(lags[MANY_DAYS] > 0) & (lags[MANY_DAYS] < len(by_value))]
    for place, day in enumerate(np.argsort(by_value[days])[:5]):
        lags[LIKE_DAYS, place] = days[day]
    for place in range(MOST_LAGS):
        lags[MOVED_DETAIL, place] = lags[SAME_DETAIL, place]
        lags[JOINED_STATE, place] = lags[SAME_STATE, place]


@kernel
def consult(
    record: Floats, filled: Floats, lags: Ints, cycles: Ints, samples: Floats, hindcasts: Floats
) -> None:
    horizon = samples.shape[2]
    copies = np.empty((MOST_LAGS, HINDCAST + horizon), np.float32)
    quantiles = np.empty((len(SAMPLE_LEVELS), HINDCAST + horizon), np.float32)
    for expert in range(len(lags)):
        count = 0
        for lag in lags[expert]:
            if 0 < lag <= len(record):
                kernels.shifted_copy(record, lag, cycles[expert], copies[count])
                if SPANS[expert]:
                    kernels.move_to_level(filled, lag, SPANS[expert], copies[count])
                count += 1
        kernels.summarize(copies[:count], quantiles)
        kernels.score_hindcast(record, quantiles[len(SAMPLE_LEVELS) // 2], hindcasts[expert])
        for level in range(len(SAMPLE_LEVELS)):
            for step in range(horizon):
                samples[expert, level, step] = quantiles[level, HINDCAST + step]
