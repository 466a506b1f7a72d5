"""The compiled loops that read one series' record. Arrays are float32, newest slot last."""

import numpy as np
from numba import njit

from app.arrays import Floats, Ints

# Sums may be reordered, which lets them run in vector registers. NaN still marks a gap.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})

SAMPLE_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
SAMPLE_STATISTICS = len(SAMPLE_LEVELS) + 1
HINDCAST = 96
HINDCAST_SCORES = 7


@kernel
def fill_gaps(record: Floats, filled: Floats, detail: Floats) -> None:
    """Carry values over gaps into `filled`, and put what a slow average misses into `detail`."""
    last = np.float32(0)
    for i in range(len(record)):
        if not np.isnan(record[i]):
            last = record[i]
            break
    level = last
    for i in range(len(record)):
        if not np.isnan(record[i]):
            last = record[i]
        level = np.float32(0.97) * level + np.float32(0.03) * last
        filled[i] = last
        detail[i] = last - level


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
def summarize(samples: Floats, statistics: Floats) -> None:
    """Put the quantiles and the mean of each column into `statistics`. Reorders `samples`."""
    rows, width = samples.shape
    count = np.zeros(width, np.float32)
    total = np.zeros(width, np.float32)
    for row in range(rows):
        new = samples[row]
        for i in range(width):
            gap = np.isnan(new[i])
            count[i] += np.float32(0) if gap else np.float32(1)
            total[i] += np.float32(0) if gap else new[i]
            new[i] = np.float32(np.inf) if gap else new[i]
        # An insertion sort without branches sorts all columns at once.
        for other in range(row):
            old = samples[other]
            for i in range(width):
                a, b = old[i], new[i]
                old[i] = a if a < b else b
                new[i] = b if a < b else a
    for i in range(width):
        last = int(count[i]) - 1
        statistics[-1, i] = total[i] / count[i]
        for index, level in enumerate(SAMPLE_LEVELS):
            if last < 0:
                statistics[index, i] = np.nan
            else:
                place = np.float32(level) * np.float32(last)
                below = int(place)
                low, high = samples[below, i], samples[min(below + 1, last), i]
                statistics[index, i] = low + (place - np.float32(below)) * (high - low)


@kernel
def shifted_copies(record: Floats, lags: Ints, cycle: int, samples: Floats) -> None:
    """Row k of `samples` is the record `lags[k]` earlier, over the hindcast and then the horizon.

    A copy that runs into the origin, or past `cycle` steps, starts over.
    """
    for row in range(len(lags)):
        start = len(record) - lags[row]
        target = samples[row]
        missing = min(max(HINDCAST - start, 0), len(target))
        end = HINDCAST + min(lags[row], cycle, len(target) - HINDCAST)
        for i in range(missing):
            target[i] = np.nan
        source, known = record[max(start - HINDCAST, 0) :], target[missing:end]
        for i in range(len(known)):
            known[i] = source[i]
        for i in range(end, len(target)):
            target[i] = target[i - end + HINDCAST]


@kernel
def score_hindcast(record: Floats, hindcast: Floats, scores: Floats) -> None:
    """The record's offset from a hindcast over 1, 8 and all slots; then the mean error over 16
    and all slots, the mean error about the offset, and the share of slots that could be scored."""
    error = np.empty(HINDCAST, np.float32)
    count = 0
    for back in range(1, min(HINDCAST, len(record)) + 1):
        error[count] = record[-back] - hindcast[HINDCAST - back]
        count += not np.isnan(error[count])
    if count == 0:
        return
    size = 0.0
    for i in range(count):
        size += abs(error[i])
        if i < 16:
            scores[3] = size / (i + 1)
    size /= count
    offset = 0.0
    for i in range(count):
        offset += min(max(error[i], -2 * size), 2 * size)
        if i < 8:
            scores[1] += error[i] / min(count, 8)
    offset /= count
    spread = 0.0
    for i in range(count):
        spread += abs(error[i] - offset)
    scores[0], scores[2], scores[4] = error[0], offset, size
    scores[5], scores[6] = spread / count, count / HINDCAST


@kernel
def autoregress(centred: Floats, order: int, forecast: Floats) -> None:
    """Continue a series by Yule-Walker. A taper shrinks the long lags, which are the noisiest."""
    covariance = np.empty(order + 1)
    for lag in range(order + 1):
        earlier, total = centred[lag:], np.float32(0)
        for i in range(len(earlier)):
            total += earlier[i] * centred[i]
        covariance[order - lag] = total * (1 - 0.1 * (lag / order) ** 2)
    # Levinson's recursion. Weights are kept in both orders, so that every loop runs forwards.
    weights, mirrored = np.zeros(order), np.zeros(order)
    error = covariance[order] * 1.001 + 1e-12
    for known in range(order):
        tail, lagged = mirrored[order - known :], covariance[order - known :]
        reflection = covariance[order - known - 1]
        for i in range(known):
            reflection -= weights[i] * lagged[i]
        reflection /= error
        if not abs(reflection) < 1:
            break
        for i in range(known):
            a, b = weights[i], tail[i]
            weights[i], tail[i] = a - reflection * b, b - reflection * a
        weights[known] = mirrored[order - known - 1] = reflection
        error *= 1 - reflection**2
    path = np.empty(order + len(forecast))
    for i in range(order):
        path[i] = centred[len(centred) - order + i]
    for step in range(len(forecast)):
        recent, value = path[step:], 0.0
        for i in range(order):
            value += mirrored[i] * recent[i]
        path[order + step] = forecast[step] = value
