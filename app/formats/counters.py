"""Counters' running totals as rates."""

from collections.abc import Mapping

import numpy as np

from app.arrays import Floats, Ints

Total = tuple[int, float]  # a time in milliseconds, and the total then


def rates(
    counter: Ints, times_ms: Ints, totals: Floats, previous: Mapping[int, Total]
) -> tuple[Floats, dict[int, Total]]:
    """Each sample's increase a second since its counter's sample before, and each one's newest.

    `previous` holds the newest from the last call. They join the samples wherever their times
    fall, so a batch that is sent again gives the same rates, and older history gives its own. A
    counter's earliest sample gets NaN. A total that falls is a restart from zero, as in Prometheus.
    """
    known = len(previous)
    counter = np.append(np.fromiter(previous, np.int64), counter)
    times = np.append(np.array([time for time, _ in previous.values()], np.int64), times_ms)
    values = np.append([total for _, total in previous.values()], totals)
    per_second = np.full(len(values), np.nan)
    order = np.lexsort((times, counter))
    order = order[~np.isnan(values[order])]
    if not len(order):
        return per_second[known:], {}
    # The last of equal times wins.
    order = order[np.append((np.diff(counter[order]) != 0) | (np.diff(times[order]) != 0), True)]
    follows = np.diff(counter[order]) == 0
    earlier, later = order[:-1][follows], order[1:][follows]
    increase = values[later] - np.where(values[later] < values[earlier], 0, values[earlier])
    per_second[later] = increase * 1000 / (times[later] - times[earlier])
    last = order[np.append(~follows, True)]
    newest = zip(times[last].tolist(), values[last].tolist(), strict=True)
    return per_second[known:], dict(zip(counter[last].tolist(), newest, strict=True))
