"""Cells as numbers, with either decimal mark."""

import re
from collections.abc import Callable, Iterable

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


def is_number(cell: str) -> bool:
    return bool(_EITHER.fullmatch(plain(cell)))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def decimal_mark(columns: Iterable[pa.Array], separator: str | None) -> str:
    """The mark that the first telling number shows. `1,234` alone tells nothing."""
    doubtful = None
    for cells in columns:
        cells = narrowed(cells)
        point, comma = (matches(cells, _NUMBER[decimal]) for decimal in ".,")
        if (point != comma).any():
            return "." if (point & ~comma).sum() >= (comma & ~point).sum() else ","
        # Points group thousands only where semicolons have freed the comma for decimals.
        marked = point & matches(cells, ".*[.,].*" if separator == ";" else ".*,.*")
        if doubtful is None and marked.any():
            doubtful = cells[int(marked.argmax())].as_py()
    if doubtful:
        raise InvalidInput(
            f"the mark in {doubtful!r} could start decimals or group thousands: "
            "pass --decimal . or --decimal ,"
        )
    return "."


def parse_numbers(cells: pa.Array, decimal: Callable[[], str]) -> tuple[Floats, Bools]:
    """Values, NaN where there is none, and which cells are text that means nothing.

    `decimal` is asked only when a cell has a mark, since the answer may take a pass over the file.
    """
    if not pa.types.is_string(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return np.array(values), np.zeros(len(cells), bool)
    cells = narrowed(cells)
    mark = decimal() if matches(cells, ".*[.,].*").any() else "."
    valid = matches(cells, _NUMBER[mark])
    digits = cells.filter(valid)
    for filler in " '%" + ("," if mark == "." else "."):
        digits = pc.replace_substring(digits, filler, "")
    values = np.full(len(cells), np.nan)
    values[valid] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    return values, ~valid & ~matches(cells, MISSING)
