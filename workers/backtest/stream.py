"""A data set as a stream: history up to a cut, then readings in the order of time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app import limits
from app.arrays import Ints
from app.errors import InvalidInput
from app.formats.dataset import Dataset
from app.formats.destination import TEST_SHARE, USUAL_HORIZON, horizon_within
from app.service.segments import Segment
from app.timeline import DAY, MONTH, moved_zone, rfc3339

DAY_MS = DAY * 1000
PIECE = 200_000
MOST_MOMENTS = 400


class Stream:
    """Times are Unix milliseconds."""

    def __init__(
        self,
        dataset: Dataset,
        test_start: float | None,
        test_share: float = TEST_SHARE,
        *,
        timezone: str = "UTC",
    ) -> None:
        """`test_start` is in Unix seconds. Without one, about `test_share` follows the cut."""
        times: dict[str, list[Ints]] = {}
        for series in dataset.series:
            times.setdefault(series.id, []).append(series.times)
        self.times = {name: np.sort(np.concatenate(parts)) for name, parts in times.items()}
        self.shifts = dict.fromkeys(self.times, 0)
        cuts = {n: int(t[int((1 - test_share) * (len(t) - 1))]) for n, t in self.times.items()}
        if test_start is not None:
            self.cut = round(test_start * 1000)
        elif dataset.profile == "cgm":
            # People share no incidents and are recorded years apart, so each is moved by whole
            # days to one common cut. Servers do share incidents, and are never moved.
            self.cut = min(cuts.values())
            self.shifts = {n: -round((cut - self.cut) / DAY_MS) * DAY_MS for n, cut in cuts.items()}
        else:
            self.cut = int(np.median(list(cuts.values())))
        self.times = {name: times + self.shifts[name] for name, times in self.times.items()}
        self._series = [replace(s, times=s.times + self.shifts[s.id]) for s in dataset.series]
        self._zones = {n: moved_zone(timezone, ms // 1000) for n, ms in self.shifts.items() if ms}
        self._sent = [0] * len(self._series)

    def until(self, moment: float) -> Iterator[list[Segment]]:
        """Requests that hold every reading before `moment` that has not been sent."""
        request: list[Segment] = []
        size = 0
        for place, series in enumerate(self._series):
            stop = int(series.times.searchsorted(moment))
            for start in range(self._sent[place], stop, PIECE):
                part = slice(start, min(start + PIECE, stop))
                values, times = series.values[part], series.times[part]
                zone = self._zones.get(series.id)
                request.append(
                    Segment(series.id, values, None, times, zone, series.source, series.counter)
                )
                size += len(values)
                if size >= PIECE or len(request) == limits.MAX_SERIES_A_REQUEST:
                    yield request
                    request, size = [], 0
            self._sent[place] = max(self._sent[place], stop)
        if request:
            yield request

    def questions(
        self, *, step: int, horizon: int, most_windows: int
    ) -> list[tuple[int, list[str]]]:
        """Seeded moments after the cut, each with series that have just had a reading.

        The choice looks at when readings are, never at their values.
        """
        step_ms, random = step * 1000, np.random.default_rng(0)
        last_origin = {name: t[-1] - horizon * step_ms for name, t in self.times.items()}
        tested = [t[(t >= self.cut) & (t <= last_origin[n])] for n, t in self.times.items()]
        pooled = random.permutation(np.concatenate(tested))
        if not len(pooled):
            raise InvalidInput(self._why_no_window(step, horizon))
        # Two months may begin within one mean month.
        apart = 27 * DAY_MS if step == MONTH else step_ms
        _, first_in_slot = np.unique(pooled // apart, return_index=True)
        moments = np.sort(pooled[np.sort(first_in_slot)[:MOST_MOMENTS]]) + 1
        is_live = np.array(
            [
                (t.searchsorted(moments) > t.searchsorted(moments - step_ms))
                & (moments <= last_origin[name] + 1)
                for name, t in self.times.items()
            ]
        )
        live = np.flatnonzero(is_live)
        is_live.flat[random.permutation(live)[most_windows:]] = False
        names = np.array(list(self.times), object)
        return [
            (moment, names[asked].tolist())
            for moment, asked in zip(moments.tolist(), is_live.T, strict=True)
            if asked.any()
        ]

    def tested_steps(self, step: int) -> int:
        """The longest horizon that fits after the cut."""
        tested = [times[times >= self.cut] for times in self.times.values()]
        return max((int(t[-1] - t[0]) // (1000 * step) for t in tested if len(t)), default=0)

    def _why_no_window(self, step: int, horizon: int) -> str:
        steps = self.tested_steps(step)
        shorter = f", or --horizon {steps // 2} or less" if steps > 1 else ""
        return (
            f"The test from {rfc3339(self.cut // 1000)} on has room for a horizon of {steps}, "
            f"not {horizon}. Give more data or an earlier --test-start{shorter}."
        )


def default_horizon(dataset: Dataset, test_start: float | None) -> int:
    return horizon_within(Stream(dataset, test_start).tested_steps(dataset.step) or USUAL_HORIZON)
