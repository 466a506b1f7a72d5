"""Where a table starts, below any title."""

from app.errors import InvalidInput
from app.formats.numbers import is_number, is_quantity
from app.formats.options import LONG_STEPS
from app.formats.table import HEAD_ROWS, words
from app.formats.times import is_date, is_time_number

TIME_NAMES = ("ds", "timestamp", "datetime", "date time", "time stamp", "time", "date", "ts")


class NoTable(InvalidInput):
    """The rows hold no times with values beside them."""


def split_header(rows: list[list[str]]) -> tuple[list[str], int]:
    """The columns' names, and how many of the first rows lie above the data."""
    start, time = _first_reading(rows)
    above = [i for i in range(start) if _could_be_header(rows[i], time)]
    if not above:
        return [f"column {i + 1}" for i in range(len(rows[start]))], start
    header = max(above, key=lambda i: (_names_time(rows[i]), _filled(rows[i]), i))
    return rows[header], header + 1


def head_below(rows: list[list[str]], start: int, width: int) -> list[list[str]]:
    return [(row + [""] * width)[:width] for row in rows[start : start + HEAD_ROWS] if any(row)]


def _first_reading(rows: list[list[str]]) -> tuple[int, int]:
    """The row and time column where readings start. A date in a title has none below it."""
    filled = [i for i, row in enumerate(rows) if _filled(row) > 1]
    for place, i in enumerate(filled):
        row, below = rows[i], [rows[k] for k in filled[place + 1 :] or [i]]
        for is_time in (is_date, is_time_number):
            for time, cell in enumerate(row):
                if is_time(cell) and is_time(_under(below, time)) and not _names_time(row):
                    if any(is_number(c) or is_quantity(c) for c in row[:time] + row[time + 1 :]):
                        return i, time
                    break
    # The first rows have no reading. A telling header still lets later rows, or an error, speak.
    for i in filled:
        if _names_time(rows[i]):
            return i + 1, next(k for k, cell in enumerate(rows[i]) if words(cell) in TIME_NAMES)
    raise NoTable(
        "found no column of times with values beside it; times can be dates such as "
        f"2025-01-31 14:05 or Jan 2025, or Unix time; {LONG_STEPS}"
    )


def _under(below: list[list[str]], column: int) -> str:
    """The next cell down, past readings that share the date above them."""
    for row in below:
        cell = row[column] if column < len(row) else ""
        if cell or not any(map(is_number, row)):
            return cell
    return ""


def _could_be_header(row: list[str], time: int) -> bool:
    cell = row[time] if time < len(row) else ""
    unnamed_index = len(row) == 2 and not cell and any(row)
    return (_filled(row) > 1 or unnamed_index) and not (is_date(cell) or is_time_number(cell))


def _names_time(row: list[str]) -> bool:
    return any(words(cell) in TIME_NAMES for cell in row) and not any(map(is_date, row))


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))
