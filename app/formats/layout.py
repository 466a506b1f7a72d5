"""Which of a table's columns hold times, ids and values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.errors import InvalidInput
from app.formats import glucose
from app.formats.columns import has_clock, is_named_time, mostly, restates_time
from app.formats.header import TIME_NAMES, NoTable
from app.formats.numbers import is_missing, is_number, is_quantity
from app.formats.options import LONG_STEPS, ReadOptions
from app.formats.table import Table, words
from app.formats.times import CLOCK, is_date, is_month, is_time_number

# All are matched against `words(name)`.
_TIME = re.compile(r"time|date|epoch|zeit|datum|fecha|horodatage|^(ds|ts|t|day|month|period)$")
_PERIOD = re.compile(r"day|week|month|quarter|year|period")
_SERIES_ID = re.compile(r"(unique|series|item|ts) ?id|series( name)?")
_ID = re.compile(
    r"id|(patient|subject|participant|user|person|pt|host|instance|server|node|machine|vm|pod"
    r"|container|service|sensor|metric|kpi|variable|entity)( ?(id|name|no|number))?"
)
_VALUE = re.compile(r"y|values?|target|val|(metric|kpi) value")
_ANY_VALUE = re.compile(r"y|val|values?|(metric|kpi|counter) value|reading|result|measurement")
_KIND = re.compile(
    r"\b(type|kind|field|measure(ment)?|counter|item|key|parameter|indicator|channel|signal|tag"
    r"|statistic|resource|analyte|test|category|description)( name)?$|^name$"
)
GLUCOSE = re.compile(r"gl[uy][ck]os|glyc[eé]mi|\b(cgms?|sgv|egv|bg|gl)\b")
_SENSOR = re.compile(r"\b(cgms?|sgv|egv|sensor)\b")
_UNIT = re.compile(r"(value |metric |glucose )?units?( name| of measure(ment)?)?|uom")
_DERIVED = re.compile(r"\b(rate|trend|delta|change|units?|id|type|source)\b")
_ROW_NUMBER = re.compile(r"|index|unnamed \d+|index level \d+|row|id")
_REMARK = re.compile(
    r"trend|direction|unit|status|note|comment|remark|flag|quality|label|anomal|zone"
    r"|day|month|\b(week|quarter|year|period)$"
)
LOW = r"lo|low|niedrig|bas|bajo|laag|basso|låg|lav"
HIGH = r"hi|high|hoch|élevé|haut|alto|hoog|hög|høy|høj"


@dataclass(frozen=True)
class Layout:
    """Columns by position."""

    format: str
    time: tuple[int, ...]  # one column, or a date and a clock
    values: tuple[int, ...]
    ids: tuple[int, ...] = ()
    sources: tuple[int, ...] = ()
    kind: tuple[int, str] | None = None  # a column, and the pattern that it has on readings
    unit: str | None = None
    sensor_high: float | None = None  # set for glucose: what HIGH stands for, in mg/dL
    says_glucose: bool = True  # by its own format or headings, as every sensor's export does
    # Text that may name series. If it varies within one, the user has to say whether it does.
    doubtful_ids: tuple[int, ...] = ()
    unit_column: int | None = None  # each row's unit, which may not vary within a series
    unused: tuple[int, ...] = ()  # other columns of numbers
    unread: tuple[int, ...] = ()  # those, and all else that has no part in the series
    span: range | None = None  # set for one of several tables side by side
    among_several: bool = False  # others of those are read too
    private: frozenset[str] | None = None  # set for a person's export: the words of their name


def recognise(table: Table, options: ReadOptions) -> Layout:
    if table.sheet and not _may_hold_values(table, options):
        raise _no_values(table, range(len(table.names)))
    time = time_columns(table, options)
    named = tuple(table.find(name, "--value-column") for name in options.value_columns)
    rest = [i for i in range(len(table.names)) if i not in time]
    rest = [i for i in rest if not _numbers_rows(table, i) or i in named]
    ids = _id_columns(table, options, [i for i in rest if i not in named])
    rest = [i for i in rest if i not in ids]
    numeric = [i for i in rest if _holds_numbers(table, i) and not is_named_time(table, i)]
    measured = [i for i in numeric if not restates_time(table, i, time[0])]
    values = named or _value_columns(table, options, rest, measured, ids)
    if any(mostly(table, i, is_quantity) for i in values):
        raise _no_values(table, values)

    doubtful: tuple[int, ...] = ()
    texts = [i for i in rest if i not in (*numeric, *values)]
    if _may_lack_ids(table, options, ids, values):
        doubtful = tuple(i for i in texts if _is_label(table, i))
        doubtful = tuple(i for i in doubtful if not ids or _KIND.search(_key(table, i)))
        if not ids and _times_repeat(table, time) and not _times_repeat(table, time + doubtful):
            ids, doubtful = doubtful, ()
        doubtful = tuple(i for i in doubtful if not mostly(table, i, _is_measurement))
    stated_units = [i for i in texts if _UNIT.fullmatch(_key(table, i)) and len(values) == 1]

    headings = [table.names[i] for i in values]
    named_glucose = all(map(_names_glucose, headings))
    is_glucose = named_glucose or options.profile == "cgm"
    units = {glucose.unit_in(heading) for heading in headings}
    filled = [i for i in values if table.sample(i)]
    return Layout(
        "wide" if len(filled) > 1 and not ids else "long",
        time,
        values,
        ids,
        unit=next(iter(units)) if is_glucose and len(units) == 1 else None,
        sensor_high=glucose.DEXCOM_HIGH if is_glucose else None,
        says_glucose=named_glucose or (is_glucose and None not in units),
        doubtful_ids=doubtful,
        unit_column=next(iter(stated_units), None),
        unused=tuple(i for i in numeric if i not in values and table.sample(i)),
        unread=tuple(i for i in rest if i not in (*values, *ids) and table.sample(i)),
    )


def time_columns(table: Table, options: ReadOptions) -> tuple[int, ...]:
    if options.time_column is None:
        time = _time_column(table)
    else:
        time = table.find(options.time_column, "--time-column")
    columns = range(len(table.names))
    clocks = [i for i in columns if mostly(table, i, CLOCK.fullmatch)]
    if clocks and mostly(table, time, is_date) and not has_clock(table, time):
        return time, min(clocks, key=lambda i: (not is_named_time(table, i), abs(i - time)))
    return (time,)


def _time_column(table: Table) -> int:
    columns = range(len(table.names))
    dates = [i for i in columns if mostly(table, i, is_date)]
    numbers = [i for i in columns if i not in dates and mostly(table, i, is_time_number)]
    finest = max((len(set(table.sample(i))) for i in dates), default=0)
    dates = [
        i for i in dates if len(set(table.sample(i))) == finest or not mostly(table, i, is_month)
    ]
    named = [i for i in numbers if _TIME.search(words(table.names[i]))]
    precise = [i for i in dates if has_clock(table, i)]
    found = precise + [i for i in named if words(table.names[i]) in TIME_NAMES]
    found = found or dates or named or [i for i in numbers if _is_unix_time(table, i)][:1]
    periods = [i for i in columns if _PERIOD.fullmatch(_key(table, i))]
    # Revenue has the size of a serial date or of Unix time, but no heading or rhythm of one.
    if not found and not periods and not set(map(words, table.names)) & set(TIME_NAMES):
        found = [i for i in numbers if _is_steady(table, i)][:1]
    for name in TIME_NAMES:
        for i in found or columns:
            if words(table.names[i]) == name:
                return i
    if len(found) == 1:
        return found[0]
    hint = f"; a time needs its year in the same cell, and {LONG_STEPS}" if periods else ""
    raise (InvalidInput if found else NoTable)(
        f"cannot tell which column holds the times, among {table.listed(found or columns)}: "
        f"pass --time-column{'' if found else hint}"
    )


def _distinct_numbers(table: Table, column: int) -> Floats:
    cells = filter(is_time_number, table.sample(column))
    return np.unique([float(cell.replace(",", ".")) for cell in cells])


def _is_unix_time(table: Table, column: int) -> bool:
    """No amount of that size stays within 2%, which is a year of Unix time."""
    numbers = _distinct_numbers(table, column)
    return bool(1e9 <= numbers[0] < numbers[-1] < 1.02 * numbers[0])


def _is_steady(table: Table, column: int) -> bool:
    gaps = np.diff(_distinct_numbers(table, column))
    return bool(not len(gaps) or np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.1) > 0.5)


def _id_columns(table: Table, options: ReadOptions, columns: list[int]) -> tuple[int, ...]:
    if options.id_columns:
        return tuple(table.find(name, "--id-column") for name in options.id_columns)
    if options.format == "wide":
        return ()
    filled = [i for i in columns if table.sample(i)]
    exact = [i for i in filled if _SERIES_ID.fullmatch(words(table.names[i]))]
    likely = [i for i in filled if _ID.fullmatch(words(table.names[i])) and _may_be_id(table, i)]
    # A person's name is an id only when nothing else is.
    unnamed = [i for i in likely if not re.match(r"(pat|sub|par|use|per).*name", _key(table, i))]
    return tuple(exact[:1] or unnamed or likely)


def _may_lack_ids(
    table: Table, options: ReadOptions, ids: tuple[int, ...], values: tuple[int, ...]
) -> bool:
    """Beside a host or a patient, a heading such as `value` does not say what is measured."""
    if options.id_columns or options.format == "wide":
        return False
    if not ids:
        return not options.series
    is_whole_id = any(_SERIES_ID.fullmatch(_key(table, i)) for i in ids)
    return not is_whole_id and all(_ANY_VALUE.fullmatch(_key(table, i)) for i in values)


def _may_be_id(table: Table, column: int) -> bool:
    """A wide table may have a column of measurements that is called `server` or `sensor`."""
    if not _holds_numbers(table, column):
        return True
    whole = all(cell.isdigit() for cell in table.sample(column))
    others = [i for i in range(len(table.names)) if i != column]
    has_values = any(
        _VALUE.fullmatch(_key(table, i)) or GLUCOSE.search(_key(table, i)) for i in others
    )
    return _key(table, column).endswith(("id", "no", "number")) or (whole and has_values)


def _value_columns(
    table: Table, options: ReadOptions, rest: list[int], numeric: list[int], ids: tuple[int, ...]
) -> tuple[int, ...]:
    found = numeric
    if options.format != "wide":
        usual = [i for i in rest if _VALUE.fullmatch(_key(table, i))]
        if any(_key(table, i) == "x" for i in numeric):  # then y is a coordinate
            usual = [i for i in usual if _key(table, i) != "y"]
        if not _target_is_the_value(table, ids):
            usual = [i for i in usual if _key(table, i) != "target"]
        sugar = [i for i in numeric if _names_glucose(table.names[i])]
        sugar = [i for i in sugar if "calibration" not in _key(table, i)] or sugar
        sensor = [i for i in sugar if _SENSOR.search(_key(table, i))]
        found = usual or sensor or sugar or numeric
    if ids or options.format == "long":
        found = [i for i in found if table.sample(i)] or found
        if len(found) > 1:
            raise InvalidInput(
                f"cannot tell which column holds the values, among {table.listed(found)}: "
                "pass --value-column, once for each that you want"
            )
    if not found:
        raise _no_values(table, rest)
    return tuple(found)


def _target_is_the_value(table: Table, ids: tuple[int, ...]) -> bool:
    """It is in the tables of forecasting libraries. In a report it is a goal."""
    has_actuals = any(words(name).startswith("actual") for name in table.names)
    if has_actuals or any(map(_names_glucose, table.names)):
        return False
    return any(_key(table, i) == "id" or _SERIES_ID.fullmatch(_key(table, i)) for i in ids)


def _may_hold_values(table: Table, options: ReadOptions) -> bool:
    return any(map(table.has, options.value_columns)) or any(
        table.sample(i) and _holds_numbers(table, i) for i in range(len(table.names))
    )


def _no_values(table: Table, columns: Sequence[int]) -> NoTable:
    for i in columns:
        if mostly(table, i, is_quantity):
            cell = next(filter(is_quantity, table.sample(i)))
            return NoTable(
                f"column {table.listed([i])} has units in its cells, as in {cell[:40]!r}: "
                "export plain numbers in one unit"
            )
    return NoTable("found no column of numbers beside the times: pass --value-column")


def _key(table: Table, column: int) -> str:
    return words(table.names[column])


def _names_glucose(heading: str) -> bool:
    return bool(GLUCOSE.search(words(heading))) and not _DERIVED.search(words(heading))


def _holds_numbers(table: Table, column: int) -> bool:
    """A named column that starts empty counts: in a wide table it is a series that starts late."""
    if all(map(is_missing, table.sample(column))):
        return bool(table.names[column])
    censored = re.compile(f"{LOW}|{HIGH}", re.IGNORECASE).fullmatch
    is_glucose = _names_glucose(table.names[column])
    return mostly(table, column, lambda cell: is_number(cell) or (is_glucose and censored(cell)))


def _numbers_rows(table: Table, column: int) -> bool:
    cells = table.sample(column)
    if not _ROW_NUMBER.fullmatch(_key(table, column)) or not all(map(str.isdecimal, cells)):
        return False
    if _key(table, column) != "id":
        return bool(table.names[column]) or cells == sorted(set(cells), key=lambda c: (len(c), c))
    # Ids that never repeat number the rows, unless the rows are many series at one time.
    dates = [i for i in range(len(table.names)) if is_named_time(table, i)]
    return len(set(cells)) == len(cells) > 2 and not (dates and _times_repeat(table, tuple(dates)))


def _is_label(table: Table, column: int) -> bool:
    cells = table.sample(column)
    return (
        len(cells) >= 0.9 * len(table.head)
        and not _REMARK.search(_key(table, column))
        and not mostly(table, column, CLOCK.fullmatch)
        and not mostly(table, column, lambda cell: is_date(cell) and not is_month(cell))
    )


def _is_measurement(cell: str) -> bool:
    """As `100 ms` or `1.2s`. A `4A` may as well be a bed."""
    return is_quantity(cell) and not cell.isalnum()


def _times_repeat(table: Table, columns: tuple[int, ...]) -> bool:
    keys = {tuple(row[i] for i in columns) for row in table.head}
    return len(keys) < 0.75 * len(table.head)
