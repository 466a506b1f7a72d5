"""Slots of whole days and months as the calendar names them.

Slots all have one length, so they stray from the calendar: by an hour in summer, and by a few days
from the months. A series' first reading, which set where they begin, leads back to it.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from app.arrays import Bools, Ints
from app.formats.clocks import in_zone
from app.timeline import DAY, MONTH, rfc3339, utc_offset

_MONTH_END = 26  # the earliest day that is a month's last working day
_DAYS_TO_SHOW_A_WEEK = 21


def is_calendar_step(step: int) -> bool:
    return step == MONTH or not step % DAY


def on_calendar(starts: Ints, *, readings: Ints, step: int, zone: str) -> Ints:
    """The moments that one series' slot `starts` stand for. Both are Unix seconds.

    `readings` are the series' sorted times, in milliseconds.
    """
    if not is_calendar_step(step):
        return starts
    first = int(readings[0]) // 1000
    seen = _local(readings // 1000, zone)
    in_utc, local_hours = np.unique(readings % (1000 * DAY)), (seen - seen.normalize()).unique()
    if len(in_utc) == 1 and not seen.is_normalized and (not in_utc[0] or len(local_hours) > 1):
        zone, seen = "UTC", _local(readings // 1000, "UTC")  # the series keeps to it
    if step != MONTH:
        return in_zone(1000 * (starts + utc_offset(zone, first)), zone) // 1000
    day = seen.day.max() if seen.day.min() >= _MONTH_END else seen.day[0]
    months = np.rint((starts - first) / MONTH).astype(int).tolist()
    dates = pd.DatetimeIndex([seen[0] + pd.DateOffset(months=n, day=int(day)) for n in months])
    return in_zone(dates.as_unit("ms").asi8, zone) // 1000


def is_working_day(moments: Ints, *, readings: Ints, zone: str) -> Bools:
    """Of daily readings: false on the one or two days of the week that they always skip."""
    weekdays = np.unique(_local(readings // 1000, zone).day_of_week)
    if len(weekdays) < 5 or np.ptp(readings) < 1000 * DAY * _DAYS_TO_SHOW_A_WEEK:
        return np.ones(len(moments), bool)
    return np.isin(_local(moments, zone).day_of_week, weekdays)


def time_column(moments: Ints, step: int, zone: str) -> pa.Array:
    """In UTC for short steps. Days and months are local, and dates where all are at midnight."""
    if not is_calendar_step(step):
        return pa.array(moments, pa.timestamp("s", "UTC"))
    local = _local(moments, zone)
    if local.is_normalized:
        return pa.array(local.to_numpy().astype("M8[D]"))
    return pa.array(moments, pa.timestamp("s", zone))


def spelled(moment: int, step: int, zone: str) -> str:
    """For a message: the local date where steps are days or months."""
    if not is_calendar_step(step):
        return rfc3339(moment)
    return rfc3339(moment + utc_offset(zone, moment)).partition("T")[0]


def _local(moments: Ints, zone: str) -> pd.DatetimeIndex:
    return pd.to_datetime(moments, unit="s", utc=True).tz_convert(zone).tz_localize(None)
