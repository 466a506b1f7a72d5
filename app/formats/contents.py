"""One file's readings, before files are joined and their step and profile are settled."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from app import limits
from app.arrays import Bools, Floats, Ints
from app.errors import InvalidInput
from app.formats.dataset import SeriesReadings

NO_TIME = "no time"
NO_VALUE = "no finite value"
NOT_A_READING = "not a sensor reading"
REPEATED = "time repeated"


@dataclass
class Contents:
    format: str
    series: list[SeriesReadings] = field(default_factory=list)
    profile: str | None = None  # where the format or a heading says so
    unit: str | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, keep: Bools, faulty: Bools, reason: str) -> Bools:
        """`keep` without the faulty rows, which are counted."""
        count = int(np.count_nonzero(keep & faulty))
        if count:
            self.skipped[reason] += count
        return keep & ~faulty

    def with_usable_times(self, keep: Bools, ms: Floats) -> Bools:
        latest = (time.time() + limits.MAX_SECONDS_AHEAD) * 1000
        keep = self.leave_out(keep, np.isnan(ms), NO_TIME)
        keep = self.leave_out(keep, ms > latest, "dated in the future")
        return self.leave_out(keep, ms < limits.EARLIEST_TIME * 1000, "dated before 1900")

    def with_usable_values(self, keep: Bools, values: Floats) -> Bools:
        keep = self.leave_out(keep, ~np.isfinite(values), NO_VALUE)
        return self.leave_out(keep, np.abs(values) > limits.MAX_MAGNITUDE, "value too large")

    def add(self, readings: SeriesReadings) -> None:
        """Keep the readings sorted. Of those at one time the last stands, as a revision would."""
        if len(readings.id.encode()) > limits.MAX_ID_BYTES:
            raise InvalidInput(f"a series' id is longer than {limits.MAX_ID_BYTES} bytes")
        if not readings.id or "\0" in readings.id:
            raise InvalidInput("a series' id is empty or has a NUL character")
        times, values = readings.times, readings.values
        if (times[1:] <= times[:-1]).any():
            order = np.argsort(times, kind="stable")
            is_last = np.append(np.diff(times[order]) > 0, True)
            order = order[self.leave_out(np.ones(len(order), bool), ~is_last, REPEATED)]
            readings = replace(readings, times=times[order], values=values[order])
        if len(times):
            self.series.append(readings)

    def add_unchecked(
        self,
        id: str,
        ms: Floats,
        values: Floats,
        *,
        source: str | None = None,
        counter: bool = False,
    ) -> None:
        keep = self.with_usable_times(np.ones(len(ms), bool), ms)
        keep = self.with_usable_values(keep, values)
        times: Ints = np.rint(ms[keep]).astype(np.int64)
        self.add(SeriesReadings(id, times, values[keep], source, counter))


def source_label(ms: Floats | Ints) -> str:
    """Names a device by its first reading, since its own name is a serial number."""
    return f"since {ms.min():.0f}"


@dataclass(frozen=True)
class Naming:
    """How to name the series that a file's rows do not name."""

    file: str  # the file's name without its extension, or the id that the user gave
    given: bool = False
    among_several: bool = False  # other files may have the same columns

    def of_part(self, part: str) -> str:
        """The id of a column or a metric."""
        return f"{self.file}/{part}" if self.given or self.among_several else part
