"""The compiled loops that read one series' record. Arrays are float32, newest slot last."""

import numpy as np
from numba import njit

from app.arrays import Floats, Ints

# Sums may be reordered, which lets them run in vector registers. NaN still marks a gap.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})

SAMPLE_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
HINDCAST = 96
HINDCAST_SCORES = 5
# Of each span: its mean, lowest and highest value, and the logarithm of its mean change.
TRAIT_SPANS, TRAITS = (4, 16, 64, 288, 1024, 4096), 4


@kernel
def fill_gaps(record: Floats, filled: Floats, detail: Floats) -> None:
    """Bridge gaps in `filled`, and put what a slow average misses into `detail`.

    Bridges are straight lines. A value carried over would end in a jump, which reads as a trend.
    """
    known = -1
    for i in range(len(record)):
        if not np.isnan(record[i]):
            for gap in range(known + 1, i):
                begun = record[known] if known >= 0 else record[i]
                filled[gap] = begun + (record[i] - begun) * (gap - known) / (i - known)
            filled[i], known = record[i], i
    filled[known:] = record[known]
    level = filled[0]
    for i in range(len(record)):
        level = np.float32(0.97) * level + np.float32(0.03) * filled[i]
        detail[i] = filled[i] - level


@kernel
def add_distances(backwards: Floats, begin: int, end: int, weight: float, total: Floats) -> None:
    """Add to `total[lag]` how far the slots `begin` to `end` back are from those a lag earlier."""
    share = np.float32(weight)
    for back in range(begin, end, 4):
        a, b, c, d = backwards[back], backwards[back + 1], backwards[back + 2], backwards[back + 3]
        earlier = backwards[back:]
        for lag in range(len(total)):
            first = abs(earlier[lag] - a) + abs(earlier[lag + 1] - b)
            total[lag] += share * (first + abs(earlier[lag + 2] - c) + abs(earlier[lag + 3] - d))


@kernel
def closest_lags(distance: Floats, shortest: int, lags: Ints) -> None:
    """Fill `lags` with the deepest dips of `distance`. Newer ones win ties."""
    best = np.full(len(lags), np.inf, np.float32)
    worst = best[-1]
    for lag in range(shortest, len(distance) - 1):
        value = distance[lag]
        if value < worst and value <= distance[lag + 1] and (value <= distance[lag - 1] or lag < 2):
            place = len(lags) - 1
            while place > 0 and best[place - 1] > value:
                best[place], lags[place] = best[place - 1], lags[place - 1]
                place -= 1
            best[place], lags[place] = value, lag
            worst = best[-1]


@kernel
def best_period(distance: Floats, shortest: int, longest: int, cycles: int) -> int:
    """The period whose first `cycles` multiples are closest on average, or 0 if none fits."""
    best, period = np.inf, 0
    for candidate in range(shortest, min(longest, (len(distance) - 1) // 2) + 1):
        count = min(cycles, (len(distance) - 1) // candidate)
        total = 0.0
        for cycle in range(1, count + 1):
            total += distance[cycle * candidate]
        # Few cycles match by luck more easily.
        score = total / count * (1 + 0.2 / count)
        if score < best:
            best, period = score, candidate
    return period


@kernel
def summarize(samples: Floats, quantiles: Floats) -> None:
    """Put each column's SAMPLE_LEVELS into `quantiles`, or NaN if it is empty. Sorts `samples`."""
    rows, width = samples.shape
    last = np.full(width, -1, np.int32)
    for row in range(rows):
        for i in range(width):
            gap = np.isnan(samples[row, i])
            last[i] += not gap
            samples[row, i] = np.float32(np.inf) if gap else samples[row, i]
        # An insertion sort without branches sorts all columns at once.
        for other in range(row):
            for i in range(width):
                a, b = samples[other, i], samples[row, i]
                samples[other, i] = a if a < b else b
                samples[row, i] = b if a < b else a
    for index, level in enumerate(SAMPLE_LEVELS):
        # Columns with gaps are rare, so all are first read as if they were full.
        if rows:
            below = int(level * (rows - 1))
            share, above = np.float32(level * (rows - 1) - below), min(below + 1, rows - 1)
            for i in range(width):
                low = samples[below, i]
                quantiles[index, i] = low + share * (samples[above, i] - low)
    for i in range(width):
        if last[i] < 0:
            quantiles[:, i] = np.nan
        elif last[i] < rows - 1:
            for index, level in enumerate(SAMPLE_LEVELS):
                below = int(level * last[i])
                low, high = samples[below, i], samples[min(below + 1, last[i]), i]
                quantiles[index, i] = low + (level * last[i] - below) * (high - low)


@kernel
def shifted_copy(record: Floats, lag: int, cycle: int, copy: Floats) -> None:
    """The record `lag` earlier, over the hindcast and then the horizon.

    A copy that runs into the origin, or past `cycle` steps, starts over.
    """
    start = len(record) - lag
    missing = min(max(HINDCAST - start, 0), len(copy))
    end = HINDCAST + min(lag, cycle, len(copy) - HINDCAST)
    for i in range(missing):
        copy[i] = np.nan
    source, known = record[max(start - HINDCAST, 0) :], copy[missing:end]
    for i in range(len(known)):
        known[i] = source[i]
    for i in range(end, len(copy)):
        copy[i] = copy[i - end + HINDCAST]


@kernel
def move_to_level(filled: Floats, lag: int, span: int, copy: Floats) -> None:
    """Raise a copy until its last `span` slots before the origin match the record's on average."""
    span = min(span, len(filled) - lag)
    offset = np.float32(0)
    for back in range(len(filled) - span, len(filled)):
        offset += (filled[back] - filled[back - lag]) / np.float32(span)
    for i in range(len(copy)):
        copy[i] += offset


@kernel
def score_hindcast(record: Floats, hindcast: Floats, scores: Floats) -> None:
    """The mean error over the newest 16 and over all slots, and the mean error about the offset;
    then the record's offset from the hindcast over the newest 4 and over all slots."""
    error = np.empty(HINDCAST, np.float32)
    count = 0
    for back in range(1, min(HINDCAST, len(record)) + 1):
        error[count] = record[len(record) - back] - hindcast[HINDCAST - back]
        count += not np.isnan(error[count])
    if count == 0:
        return
    recent = size = newest = offset = spread = np.float32(0)
    for i in range(min(count, 16)):
        recent += abs(error[i])
    for i in range(min(count, 4)):
        newest += error[i]
    for i in range(count):
        size += abs(error[i])
    limit = np.float32(2 * size / count)
    for i in range(count):
        offset += min(max(error[i], -limit), limit)
    offset /= np.float32(count)
    for i in range(count):
        spread += abs(error[i] - offset)
    scores[0], scores[1], scores[2] = recent / min(count, 16), size / count, spread / count
    scores[3], scores[4] = newest / min(count, 4), offset


@kernel
def describe(filled: Floats, traits: Floats) -> None:
    """Put TRAITS of the newest slots into `traits` [TRAIT_SPANS, TRAITS], shortest span first."""
    backwards = filled[::-1].copy()
    total = change = low = high = np.float32(0)
    done = 1
    for index, span in enumerate(TRAIT_SPANS):
        for back in range(done, min(span, len(filled))):
            total += backwards[back]
            change += abs(backwards[back] - backwards[back - 1])
            low, high = min(low, backwards[back]), max(high, backwards[back])
        done = min(span, len(filled))
        traits[index, 0], traits[index, 1], traits[index, 2] = total / done, low, high
        traits[index, 3] = np.log(change / done + 0.01) / 3
