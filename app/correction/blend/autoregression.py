"""Autoregressions, fitted to one series' record for each query. Arrays are as in `kernels`."""

import numpy as np

from app.arrays import Floats
from app.correction.blend.kernels import SAMPLE_LEVELS, kernel
from app.correction.quantiles import probits

SAMPLE_PROBITS = probits(SAMPLE_LEVELS)
# A regression may be unstable, so its path and the echo of a unit shock are kept within these.
MOST_VALUE, MOST_ECHO = 1e4, 20.0
REWEIGHTINGS, RIDGE = 3, 1e-3
MOMENTUM_LAGS, FEWEST_CHANGES = 7, 24
# Momentum's spread follows its newest errors, with a few slots' worth of its usual one.
NEWEST_ERRORS, USUAL_ERRORS = 48, 8


@kernel
def unroll(values: Floats, weights: Floats, drift: float, noise: float, quantiles: Floats) -> None:
    """Continue `values` by `weights`, oldest lag first, with normal errors of variance `noise`."""
    order, horizon = len(weights), quantiles.shape[1]
    # `echo` is how one shock carries on, which gives the variance at each step.
    path, echo, variance = np.empty(order + horizon), np.zeros(order + horizon), 0.0
    for i in range(order):
        path[i] = values[len(values) - order + i]
    for step in range(horizon):
        recent, shocks, value, shock = path[step:], echo[step:], drift, 0.0 if step else 1.0
        for i in range(order):
            value += weights[i] * recent[i]
            shock += weights[i] * shocks[i]
        value = min(max(value, -MOST_VALUE), MOST_VALUE)
        shock = min(max(shock, -MOST_ECHO), MOST_ECHO)
        path[order + step], echo[order + step] = value, shock
        variance += noise * shock**2
        for index, probit in enumerate(SAMPLE_PROBITS):
            quantiles[index, step] = value + probit * np.sqrt(variance)


@kernel
def yule_walker(centred: Floats, order: int) -> tuple[Floats, float]:
    """An autoregression's weights, oldest lag first, and the variance that it leaves."""
    covariance = np.empty(order + 1)
    for lag in range(order + 1):
        earlier, total = centred[lag:], np.float32(0)
        for i in range(len(earlier)):
            total += earlier[i] * centred[i]
        # The taper shrinks the long lags, which are the noisiest.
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
    return mirrored, error / len(centred)


@kernel
def autoregress(values: Floats, order: int, quantiles: Floats) -> None:
    """Continue at least four `values`."""
    mean = np.float32(values.mean())
    centred = values - mean
    weights, noise = yule_walker(centred, min(order, len(values) // 4))
    unroll(centred, weights, 0.0, noise, quantiles)
    quantiles += mean


@kernel
def autoregress_daily(values: Floats, day: int, order: int, quantiles: Floats) -> None:
    """Continue the usual day, and by an autoregression what the newest values add to it."""
    if day < 4 or len(values) < 2 * day:
        quantiles[:] = np.nan
        return
    mean, total = np.zeros(day, np.float32), np.float32(0)
    for back in range(len(values) // day):
        weight, one = np.float32(0.92**back), values[len(values) - (back + 1) * day :]
        total += weight
        for i in range(day):
            mean[i] += weight * one[i]
    # Few days make a rough mean, so it is smoothed over about half an hour on either side.
    reach = day // 48 + 1
    around, usual = np.concatenate((mean[-reach:], mean, mean[:reach])), np.zeros(day, np.float32)
    for shift in range(1, 2 * reach):
        weight, one = np.float32((reach - abs(shift - reach)) / reach**2 / total), around[shift:]
        for i in range(day):
            usual[i] += weight * one[i]
    rest = values[-2048:].copy()
    for i in range(len(rest)):
        rest[i] -= usual[(i - len(rest)) % day]
    autoregress(rest, order, quantiles)
    for step in range(quantiles.shape[1]):
        quantiles[:, step] += usual[step % day]


@kernel
def least_deviations(rows: Floats, counted: Floats) -> tuple[Floats, Floats]:
    """Weights that make the last of `rows` from the others, and the sizes of the errors left.

    Least squares, reweighted toward the least absolute error in the columns that are `counted`.
    """
    size, width = len(rows) - 1, rows.shape[1]
    products = np.empty((size + 1, size + 1))
    errors, weighed = np.abs(rows[size]) * counted, np.empty(width, np.float32)
    for _ in range(REWEIGHTINGS):
        floor = np.float32(errors.sum() / counted.sum() / 2 + 1e-6)
        shares = counted * floor / np.maximum(errors, floor)
        for row in range(size):
            for i in range(width):
                weighed[i] = shares[i] * rows[row, i]
            for other in range(row, size + 1):
                total = np.float32(0)
                for i in range(width):
                    total += weighed[i] * rows[other, i]
                products[row, other] = products[other, row] = total
            products[row, row] = products[row, row] * (1 + RIDGE) + 1e-9
        weights = np.linalg.solve(products[:size, :size], products[size, :size])
        errors = rows[size].copy()
        for row in range(size):
            weight = np.float32(weights[row])
            for i in range(width):
                errors[i] -= weight * rows[row, i]
        errors = np.abs(errors) * counted
    return weights, errors


@kernel
def continue_changes(record: Floats, filled: Floats, quantiles: Floats) -> None:
    """Regress each change on the few before it and on the level.

    Yule and Walker's fit takes a record's two ends for jumps, which swamp the small errors of a
    smooth series. This one does not, and resists spikes, so it is far better at the first steps.
    """
    first = MOMENTUM_LAGS + 1
    counted = (~np.isnan(record[first:] + record[first - 1 : -1])).astype(np.float32)
    if counted.sum() < FEWEST_CHANGES:
        quantiles[:] = np.nan
        return
    mean = np.float32(filled.mean())
    centred, changes = filled - mean, filled[1:] - filled[:-1]
    # A constant, the level, the earlier changes from the oldest on, and the change to explain.
    rows = np.ones((first + 2, len(counted)), np.float32)
    for i in range(len(counted)):
        rows[1, i] = centred[first - 1 + i]
    for lag in range(first):
        row, lagged = rows[2 + lag], changes[lag:]
        for i in range(len(counted)):
            row[i] = lagged[i]
    fitted, errors = least_deviations(rows, counted)

    # From weights on changes to weights on values.
    weights = np.zeros(first)
    weights[1:] += fitted[2:]
    weights[:-1] -= fitted[2:]
    weights[-1] += 1 + fitted[1]
    usual = errors.sum() / counted.sum()
    lately = errors[-NEWEST_ERRORS:].sum() + USUAL_ERRORS * usual
    lately /= counted[-NEWEST_ERRORS:].sum() + USUAL_ERRORS
    unroll(centred, weights, fitted[0], float(np.pi / 2 * lately**2), quantiles)
    quantiles += mean
