"""What a column holds, judged by its heading and its first rows."""

import re
from collections.abc import Callable

from app.formats.header import TIME_NAMES
from app.formats.numbers import is_missing, is_number
from app.formats.table import Table, words
from app.formats.times import is_date, is_time_number

# The parts of a date that a sheet repeats for its filters, and the range of each.
_DATE_PARTS = {
    "year|jahr": range(1900, 2100),
    "quarter|qtr|quartal": range(1, 5),
    "month|monat": range(1, 13),
    "week|woche|kalenderwoche": range(54),
    "weekday|day of week": range(8),
    "day of (month|year)": range(1, 367),
}


def mostly(table: Table, column: int, test: Callable[[str], object]) -> bool:
    cells = [cell for cell in table.sample(column) if not is_missing(cell)]
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def has_clock(table: Table, column: int) -> bool:
    return any(":" in cell and is_date(cell) for cell in table.sample(column))


def is_named_time(table: Table, column: int) -> bool:
    key = words(table.names[column])
    return key in TIME_NAMES or (
        bool(re.search(r"timestamp|date\b|epoch|unix", key))
        and mostly(table, column, is_time_number)
    )


def holds_times(table: Table, column: int) -> bool:
    return mostly(table, column, is_date) or (
        is_named_time(table, column) and mostly(table, column, is_time_number)
    )


def holds_amounts(table: Table, column: int) -> bool:
    return mostly(table, column, is_number) and not holds_times(table, column)


def restates_time(table: Table, column: int, time: int) -> bool:
    """Whether it is a helper such as Year or Week."""
    key = words(table.names[column])
    if key in ("day", "hour"):  # or else a count, as of the day shift
        rows = [row for row in table.head if row[column]]
        return all(row[column].lstrip("0") in re.findall(r"0*(\d*)", row[time]) for row in rows)
    for name, span in _DATE_PARTS.items():
        if re.fullmatch(rf"((fiscal|calendar|iso) ?)?({name})( ?(no|nr|num|number))?", key):
            numbers = [cell for cell in table.sample(column) if is_number(cell)]
            return all(cell.isdecimal() and float(cell) in span for cell in numbers)
    return False
