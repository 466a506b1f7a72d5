"""Cells as numbers, with either decimal mark."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools, Floats
from app.errors import InvalidInput
from app.formats.table import matches, narrowed, plain

# What programs and spreadsheets write where they have no finite number.
MISSING = r"|-+|\?|[+-]?(nan|inf|infinity)|n/?a|<na>|null|none|nil|undefined|#.*"


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+"


def _spelled(decimal: str) -> str:
    whole = _grouped("," if decimal == "." else ".")
    return rf"(({whole}|[+-]?\d+)([{decimal}]\d*)?|[+-]?[{decimal}]\d+)(e[+-]?\d+)?( ?%)?"


_NUMBER = {decimal: _spelled(decimal) for decimal in ".,"}
_EITHER = re.compile("|".join(_NUMBER.values()), re.IGNORECASE)
_MISSING = re.compile(MISSING, re.IGNORECASE)
_QUANTITY = re.compile(r"[+-]?\d[\d.,]* ?[^\W\d_][\w/]{0,6}|[+-]?\d[\d.,]* ?°\w?")
_UNIT = re.compile(
    r"((kilo|mega|giga|tera)|[kmgt]i?)?(bytes?|bits?|b)(/s|ps|/second)?|[nuμm]?s(ec)?"
    r"|(nano|micro|milli)?seconds|%|mg/dl|mmol/l|(°|deg ?)[cf]|celsius|fahrenheit|[kmg]?wh?|kg|lbs?"
)

_CURRENCY = (
    r"(?:(?:us|[acrs]|[acn][uaz]|hk)?\$|[€£¥₹₩₽₺₪]|zł|kr\.?"
    r"|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sek|nok|dkk|pln|brl|mxn)"
)
# Rewrites of money and accounting signs as plain numbers.
_PLAINLY = [
    ("\u2212", "-"),
    (rf"(?i)^(?:{_CURRENCY} ?-|- ?{_CURRENCY})$", "0"),
    (rf"(?i)^([-+(]?) ?{_CURRENCY} ?", r"\1"),
    (rf"(?i) ?{_CURRENCY}(\)?)$", r"\1"),
    (r"^\( ?([\d.,].*?) ?\)$", r"-\1"),
    (r"^([\d.,' ]*\d) ?-$", r"-\1"),
]


def is_number(cell: str) -> bool:
    cell = plain(cell)
    if _EITHER.fullmatch(cell):
        return True
    for pattern, replacement in _PLAINLY:
        cell = re.sub(pattern, replacement, cell)
    return bool(_EITHER.fullmatch(cell))


def is_quantity(cell: str) -> bool:
    """A number with a unit, such as `2.01 GiB`. It is not read: the unit may vary by row."""
    return bool(_QUANTITY.fullmatch(plain(cell))) and not is_number(cell)


def is_unit(cell: str) -> bool:
    """Of measure. A column that is called `unit` may as well name a ward."""
    return bool(_UNIT.fullmatch(plain(cell)))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def _plainly(cells: pa.Array) -> pa.Array:
    cells = narrowed(cells)
    if not matches(cells, r"(?:[+-]?[\d.,]+)?").all():
        for pattern, replacement in _PLAINLY:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def decimal_mark(batches: Iterable[Sequence[pa.Array]], separator: str | None) -> str:
    """The mark that the first telling number shows. `1,234` alone tells nothing."""
    doubtful = None
    for columns in batches:
        cells = _plainly(pa.concat_arrays(columns))
        point, comma = (matches(cells, _NUMBER[decimal]) for decimal in ".,")
        if (point != comma).any():
            return "." if (point & ~comma).sum() >= (comma & ~point).sum() else ","
        if any(matches(column, r"[-(]?[$£] ?\d+,.*").any() for column in columns):
            return "."
        # Semicolons free the comma for decimals. Elsewhere a point needs more to be in doubt.
        marked = point & matches(cells, ".*[.,].*" if separator == ";" else ".*,.*")
        if doubtful is None and marked.any():
            doubtful = cells[int(marked.argmax())].as_py()
        points = (_point_in_doubt(column, separator) for column in columns)
        doubtful = doubtful or next(filter(None, points), None)
    if doubtful:
        raise InvalidInput(
            f"the mark in {doubtful!r} could start decimals or group thousands: "
            "pass --decimal . or --decimal ,"
        )
    return "."


def _point_in_doubt(column: pa.Array, separator: str | None) -> str | None:
    """A cell such as `1.150`, if it is money or stands among whole numbers such as `996`."""
    cells = _plainly(column)
    is_marked = matches(cells, r"[+-]?\d{1,3}\.\d{3}")
    if not is_marked.any():
        return None
    marked, whole = cells.filter(is_marked), cells.filter(matches(cells, r"[+-]?[1-9]\d{0,2}"))
    in_doubt = matches(column.filter(is_marked), f".*{_CURRENCY}.*").any()
    # Between commas a point is seldom for thousands, so the odd cap or timeout is no sign.
    if len(whole) > (len(marked) / 10 if separator == "," else 0):
        large, small = (np.median(np.abs(each.cast(pa.float64()))) for each in (whole, marked))
        # Whatever writes 2 for 2.000 writes no 1.150. And 996 is nearer to 1,219 than to 1.219.
        in_doubt |= matches(marked, ".*0").any() or large > np.sqrt(1000) * small
    return marked[0].as_py() if in_doubt else None


def parse_numbers(cells: pa.Array, decimal: Callable[[], str]) -> tuple[Floats, Bools]:
    """Values, NaN where there is none, and which cells are text that means nothing.

    `decimal` is asked only when a cell has a mark, since the answer may take a pass over the file.
    """
    if not pa.types.is_string(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return np.array(values), np.zeros(len(cells), bool)
    written = narrowed(cells)
    cells = _plainly(written)
    mark = decimal() if matches(cells, ".*[.,].*").any() else "."
    valid = matches(cells, _NUMBER[mark])
    digits = cells.filter(valid)
    for filler in " '%" + ("," if mark == "." else "."):
        digits = pc.replace_substring(digits, filler, "")
    values = np.full(len(cells), np.nan)
    values[valid] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    return values, ~valid & ~matches(written, MISSING)
