"""Where a query's origin lies in its local week, and among changes of its clock."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.correction.windows import Queries
from app.timeline import DAY, clock_change

THURSDAY = 3  # the weekday on which Unix time begins
# A record of shorter steps holds few days, and its jobs run by the hour.
SHORTEST_DAILY_STEP = 60
FARTHEST_DAY = 22 * DAY


@dataclass(frozen=True)
class Calendar:
    """People keep to the clock, so across a change to or from summer time a day is not 24 hours."""

    weekday: int  # midway through the horizon; 0 on a Monday
    since_change: int  # slots
    set_forward: int  # slots; 0 where the clock has not changed

    def on_the_clock(self, lags: Ints) -> Ints:
        """From lags as the clock reads them to lags in slots."""
        return lags - self.set_forward * (lags > max(self.since_change, self.set_forward))

    def aligned(self, values: Floats) -> Floats:
        """A record in which every day has as many slots: the odd hour is repeated or dropped."""
        change = len(values) - self.since_change
        if not self.set_forward or change <= 0:
            return values
        before, after = np.split(values, [change])
        if self.set_forward > 0:
            return np.concatenate([before, before[-self.set_forward :], after])
        return np.concatenate([before[: self.set_forward], after])


def day_and_week(step: int) -> tuple[int, int]:
    """The seconds that stand for each."""
    return (DAY, 7 * DAY) if step >= SHORTEST_DAILY_STEP else (3600, DAY)


def calendars_of(queries: Queries) -> list[Calendar]:
    step = queries.frame.step
    midway = queries.local_origins + queries.frame.horizon * step // 2
    weekdays = ((midway // DAY + THURSDAY) % 7).tolist()
    within = FARTHEST_DAY if step >= SHORTEST_DAILY_STEP else 0
    changes = (
        clock_change(timezone, origin, within=within)
        for timezone, origin in zip(queries.timezones, queries.origins.tolist(), strict=True)
    )
    return [
        Calendar(weekday, ago // step, round(forward / step))
        for weekday, (ago, forward) in zip(weekdays, changes, strict=True)
    ]
