"""SPM's index of one series: symbols, states of three symbols, and what followed each state.

It is rebuilt from the history for every query, so it is always current and never holds the future.
"""

import numpy as np
from numba import njit

from app.arrays import Floats, Ints

SYMBOLS, ORDER = 5, 3
# Values are first cut into this many equally filled grades, which the symbols then group.
GRADES = 16
GRADE_SAMPLE = 512
GAP = -1

# Golden-ratio steps sample a record evenly, without falling into step with any period.
SAMPLE_PLACES = np.sort(np.arange(GRADE_SAMPLE) * (np.sqrt(5) - 1) / 2 % 1)

kernel = njit(cache=True, nogil=True)


def payload(history: Floats, horizon: int) -> Floats:
    """The mean [horizon] of what followed the history's last state, in the history's units.

    It is NaN where nothing that followed was observed, and throughout if no state has a whole
    future yet or the last three slots are all gaps.
    """
    values = np.array(history, np.float64)
    return mean_future(values, symbolise(values), horizon)


def symbolise(values: Floats) -> Ints:
    """Each value's information-bottleneck bin, or GAP."""
    sample = values[~np.isnan(values)]
    if len(sample) > GRADE_SAMPLE:
        sample = sample[(SAMPLE_PLACES * len(sample)).astype(np.int64)]
    sample.sort()
    edges = sample[np.arange(1, GRADES) * len(sample) // GRADES] if len(sample) else sample
    return _symbols(values, edges)


@kernel
def _symbols(values: Floats, edges: Floats) -> Ints:
    grades = np.zeros(len(values), np.int64)
    for edge in edges:
        for t in range(len(values)):
            grades[t] += values[t] > edge
    joint = np.zeros((GRADES, GRADES), np.int64)
    for t in range(1, len(values)):
        if not (np.isnan(values[t - 1]) or np.isnan(values[t])):
            joint[grades[t - 1], grades[t]] += 1
    groups = bottleneck(joint, SYMBOLS)
    for t in range(len(values)):
        grades[t] = GAP if np.isnan(values[t]) else groups[grades[t]]
    return grades


@kernel
def bottleneck(joint: Ints, groups: int) -> Ints:
    """Group adjacent grades so that a grade's group tells the most about the next grade.

    `joint` counts [grade, next grade]. Dynamic programming finds the exact optimum.
    """
    size = len(joint)
    # The best log-likelihood of the next grade, for [groups used, grades covered].
    best = np.full((groups + 1, size + 1), -np.inf)
    best[0, 0] = 0.0
    starts = np.zeros((groups + 1, size + 1), np.int64)
    counts = np.zeros(size)
    for end in range(1, size + 1):
        counts[:] = 0
        for start in range(end - 1, -1, -1):
            total = likelihood = 0.0
            for following in range(size):
                counts[following] += joint[start, following]
                if counts[following]:
                    total += counts[following]
                    likelihood += counts[following] * np.log(counts[following])
            likelihood -= total * np.log(max(total, 1.0))
            for used in range(1, groups + 1):
                if best[used - 1, start] + likelihood > best[used, end]:
                    best[used, end], starts[used, end] = best[used - 1, start] + likelihood, start
    group_of, end = np.zeros(size, np.int64), size
    for used in range(groups, 0, -1):
        group_of[starts[used, end] : end] = used - 1
        end = starts[used, end]
    return group_of


@kernel
def mean_future(values: Floats, symbols: Ints, horizon: int) -> Floats:
    """Average the futures that followed the state nearest to the last one.

    The distance is the sum of the symbols' differences, where a gap in the last state matches any
    symbol. Of equally near states the commonest is taken.
    """
    mean = np.full(horizon, np.nan)
    starts = len(values) - horizon - ORDER + 1
    last = symbols[-ORDER:]
    if starts < 1 or last.max() == GAP:
        return mean
    states = np.full(starts, GAP)
    counts = np.zeros(SYMBOLS**ORDER, np.int64)
    for t in range(starts):
        state, lowest = 0, 0
        for place in range(ORDER):
            state, lowest = state * SYMBOLS + symbols[t + place], min(lowest, symbols[t + place])
        if lowest != GAP:
            states[t] = state
            counts[state] += 1

    nearest, least = GAP, np.inf
    for state in range(len(counts)):
        distance = 1 / (2 + counts[state])
        for place in range(ORDER):
            if last[place] != GAP:
                distance += abs(state // SYMBOLS ** (ORDER - 1 - place) % SYMBOLS - last[place])
        if counts[state] and distance < least:
            nearest, least = state, distance
    if nearest == GAP:
        return mean

    total, seen = np.zeros(horizon), np.zeros(horizon)
    # Summing differences keeps a small swing on a high level.
    level = values[np.argmax(states == nearest)]
    for t in range(starts):
        if states[t] == nearest:
            future = values[t + ORDER : t + ORDER + horizon]
            for step in range(horizon):
                is_seen = not np.isnan(future[step])
                total[step] += future[step] - level if is_seen else 0.0
                seen[step] += is_seen
    for step in range(horizon):
        if seen[step]:
            mean[step] = level + total[step] / seen[step]
    return mean
