"""A counter's running totals as rates."""

import numpy as np

from app.arrays import Floats, Ints


def rates(
    times_ms: Ints, totals: Floats, previous: tuple[int, float] | None
) -> tuple[Ints, Floats, tuple[int, float] | None]:
    """Increase per second since the sample before, and the newest (time, total) seen so far.

    `previous` is that pair from the last call. It joins the samples wherever its time falls, so
    a batch that is sent again gives the same rates, and older history gives its own. The
    earliest sample has no rate. A total that falls is a restart from zero, as in Prometheus.
    """
    times = np.asarray(times_ms, dtype=np.int64)
    values = np.asarray(totals, dtype=np.float64)
    sent = len(times)
    if previous is not None:
        times = np.append(previous[0], times)
        values = np.append(previous[1], values)
    if not len(times):
        return times, values, None
    order = np.argsort(times, kind="stable")
    order = order[np.append(np.diff(times[order]) > 0, True)]  # the last of equal times wins
    was_sent = order[1:] >= len(times) - sent
    times, values = times[order], values[order]
    increase = np.where(values[1:] < values[:-1], values[1:], np.diff(values))
    per_second = increase * 1000 / np.diff(times)
    return times[1:][was_sent], per_second[was_sent], (int(times[-1]), float(values[-1]))
