"""Cells as times: ISO 8601, regional spellings, Unix time and spreadsheet serial numbers."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools, Floats
from app.errors import InvalidInput
from app.formats.epochs import epoch_scale
from app.formats.table import matches, narrowed, plain

_ISO = r"\d{4}-\d\d?(-\d\d?([T ]\d\d?(:\d\d(:\d\d(\.\d+)?)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?)?"
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(T?\d{6}Z?)?"
_NUMERIC = r"-?\d+([.,]\d*)?(e[+-]?\d+)?"
_REGIONAL = r"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?:\d{4}|\d\d)(?:\D|$)"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d|\d{{4}}-\d\d$|{_REGIONAL}|{_COMPACT}$"
    rf"|([a-z]+,? )?(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d\d",
    re.IGNORECASE,
)
_MONTH_NAME = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_WHOLE_MONTH = re.compile(
    rf"{_MONTH_NAME}[-/. ']+((19|20)?\d\d)|(0?[1-9]|1[0-2])[-/](19|20)\d\d"
    rf"|(19|20)\d\d([-/m](0?[1-9]|1[0-2])|[- ]{_MONTH_NAME})"
)
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s?([ap]m)?", re.IGNORECASE)

# Rewrites that leave few spellings for the formats below.
_TIDYING = [
    (r"([+-]\d{4}) \(.*\)$", r"\1"),
    (r" @ ", " "),
    (r"^([A-Z]{3})[A-Z]*[-/. ']+(\d{4}|\d\d)$", r"1-\1-\2"),
    (r"^(\d{4})[- ]([A-Z]{3})[A-Z]*$", r"1-\2-\1"),
    (r"^(\d\d?)[-/](\d{4})$", r"\2-\1-1"),
    (r"^(\d{4})[/M](\d\d?)$", r"\1-\2-1"),
    (r"^(\d+)[/.] ?(\d+)[/.] ?(\d+)", r"\1-\2-\3"),
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", ""),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\d)T(\d\d?:)", r"\1 \2"),
    (r"(\d) ?([AP])\.? ?M\.?", r"\1 \2M"),
    (r" ?(UTC|GMT)$", "Z"),
    (r"(:\d\d|\.\d+|M) ?(?:UTC|GMT)? ?(Z|[+-]\d\d:?\d\d)$", r"\1\2"),
    (r",? +", " "),
]
_NAMED_DATES = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y"]
_CLOCKS = [
    " %H:%M:%S",
    " %H:%M",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S.%f",
    " %I:%M:%S.%f %p",
    "",
]
# Not `BST/GMT`, `not UTC` or `GMT Standard Time`.
_HEADING_ZONE = re.compile(
    r"^(utc|gmt) (date|time) ?(time|stamp)?$|(?<!/)(?<!not )\b(utc|gmt)"
    r"( ?(?P<sign>[-+\u2212\u2013]) ?(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?\W*$"
)
_SERIAL_OF_1970 = 25_569


@dataclass(frozen=True)
class Times:
    ms: Floats  # since 1970; NaN where a cell has no time
    zoned: Bools  # where false, `ms` is a wall clock's reading
    unreadable: Bools  # has digits, yet is no time


def is_date(cell: str) -> bool:
    return bool(_DATE.match(plain(cell))) or is_month(cell)


def is_month(cell: str) -> bool:
    return bool(_WHOLE_MONTH.fullmatch(plain(cell)))


def is_time_number(cell: str) -> bool:
    if not re.fullmatch(_NUMERIC, cell, re.IGNORECASE):
        return False
    number = float(cell.replace(",", "."))
    return _is_serial(number) or 1e8 <= number < 1e19


def offset_in(headings: Iterable[str]) -> int | None:
    """The milliseconds ahead of UTC that a heading such as `Time (UTC-05:00)` states."""
    spaced = (plain(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", heading)) for heading in headings)
    found = next(filter(None, map(_HEADING_ZONE.search, spaced)), None)
    if found is None:
        return None
    minutes = 60 * int(found["hours"] or 0) + int(found["minutes"] or 0)
    return 60_000 * minutes * (1 if found["sign"] == "+" else -1)


def _is_serial(number: float) -> bool:
    return 15_000 <= number < 60_000  # 1941 to 2064


def is_day_first(batches: Iterable[Sequence[pa.Array]]) -> bool:
    """The order that the first telling date shows. Raises if none tells, and it matters."""
    doubtful = None
    for columns in batches:
        cells = narrowed(pa.concat_arrays(columns))
        parts = pc.extract_regex(cells, f"^{_REGIONAL}")
        cells, parts = cells.filter(parts.is_valid()), parts.drop_null()
        first, second = (part.cast(pa.int8()).to_numpy() for part in parts.flatten())
        if (first > 12).any() or (second > 12).any():
            return bool((first > 12).sum() >= (second > 12).sum())
        if doubtful is None and (first != second).any():
            doubtful = cells[int((first != second).argmax())].as_py()
    if doubtful:
        raise InvalidInput(
            f"the date {doubtful[:40]!r} is ambiguous, since no date in the file shows whether "
            "the day or the month comes first: pass --day-first or --month-first"
        )
    return True


class TimeParser:
    """Parses one column batch by batch, and settles its conventions once."""

    def __init__(self, day_first: Callable[[], bool]) -> None:
        self._day_first = day_first
        self._typical_number: float | None = None

    def parse(self, cells: pa.Array) -> Times:
        kind = cells.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            zone = getattr(kind, "tz", None)
            ms = _floats(cells.cast(pa.timestamp("ms", zone), safe=False).cast(pa.int64()))
            return Times(ms, np.full(len(ms), zone is not None), np.zeros(len(ms), bool))
        # Series share their times, so each spelling is parsed once.
        coded = cells.cast(pa.string()).fill_null("").dictionary_encode()
        distinct, index = self._parse_text(narrowed(coded.dictionary)), coded.indices.to_numpy()
        return Times(distinct.ms[index], distinct.zoned[index], distinct.unreadable[index])

    def _parse_text(self, cells: pa.Array) -> Times:
        ms, zoned = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
        has_digits = matches(cells, r"(?s)[^#]*\d.*") & ~matches(cells, "#.*")
        iso = matches(cells, f"{_ISO}|{_COMPACT}")
        if iso.any():
            text = pc.ascii_upper(cells.filter(iso))
            text = pc.replace_substring_regex(text, r"^(\d{8})(\d{6})", r"\1T\2")
            ms[iso], zoned[iso] = _parse_as(text, "ISO8601")
        numeric = ~iso & matches(cells, _NUMERIC)
        if numeric.any():
            numbers = _floats(pc.replace_substring(cells.filter(numeric), ",", "."))
            ms[numeric], zoned[numeric] = self._from_numbers(numbers)
        spelled = has_digits & ~iso & ~numeric
        if spelled.any():
            ms[spelled], zoned[spelled] = self._from_spellings(cells.filter(spelled))
        return Times(ms, zoned, has_digits & np.isnan(ms))

    def _from_numbers(self, numbers: Floats) -> tuple[Floats, bool]:
        if self._typical_number is None:
            self._typical_number = float(np.sort(numbers)[(len(numbers) - 1) // 2])
        numbers = np.clip(numbers, -1e30, 1e30)
        if _is_serial(self._typical_number):
            # Serial numbers are seldom written with enough digits for more than seconds.
            return np.rint((numbers - _SERIAL_OF_1970) * 86_400) * 1000, False
        if abs(self._typical_number) < 1e8:  # row numbers or elapsed time, which name no date
            return np.full(len(numbers), np.nan), False
        return np.rint(numbers * epoch_scale(self._typical_number)), True

    def _from_spellings(self, cells: pa.Array) -> tuple[Floats, Bools]:
        dates = ["%Y-%m-%d", *_NAMED_DATES]
        if matches(cells, f"{_REGIONAL}.*").any():
            order = "%d-%m" if self._day_first() else "%m-%d"
            dates = [f"{order}-%Y", f"{order}-%y", *dates]
        formats = ["".join(parts) for parts in product(dates, _CLOCKS, ["", "%z"])]
        cells = _without_yearless(pc.ascii_upper(cells))
        for pattern, replacement in _TIDYING:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        ms, zoned = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
        # Cells of one shape mostly share a format, so a few of each are tried against them all.
        shapes = pc.replace_substring_regex(cells, r"\d\d?|[A-Z]+", "_").dictionary_encode()
        shape_of = shapes.indices.to_numpy()
        for shape in np.argsort(-np.bincount(shape_of), kind="stable")[:20]:
            left = shape_of == shape
            for _ in range(3):
                found = next((f for f in formats if _fits(cells.filter(left), f)), None)
                if found is None:
                    break
                ms[left], zoned[left] = _parse_as(cells.filter(left), found)
                left &= np.isnan(ms)
                if not left.any():
                    break
        return ms, zoned


def _without_yearless(cells: pa.Array) -> pa.Array:
    """`JAN-22` is a month, unless `JAN-23` follows: then they are days, of no known year."""
    short = matches(cells, rf"{_MONTH_NAME}[-/. ]+\d\d")
    months = pc.utf8_slice_codeunits(cells.filter(short), 0, 3).to_numpy(zero_copy_only=False)
    are_days = 2 * np.count_nonzero(months[1:] == months[:-1]) >= len(months)
    return pc.if_else(short & are_days, "", cells)


def _fits(cells: pa.Array, spelling: str) -> bool:
    for position in {0, len(cells) // 2, len(cells) - 1}:
        try:
            datetime.strptime(cells[position].as_py(), spelling)  # noqa: DTZ007
        except ValueError:
            continue
        return True
    return False


def _parse_as(cells: pa.Array, spelling: str) -> tuple[Floats, Bools]:
    text = cells.to_numpy(zero_copy_only=False)
    zoned = matches(cells, r".*(Z|\d[T ]\d[\d:.]*( [AP]M)? ?[+-]\d\d(:?\d\d)?)")
    ms = np.empty(len(text))
    # pandas 2, which Toto needs, lends a cell's offset to the later cells that state none.
    for rows in (zoned, ~zoned):
        stamps = pd.to_datetime(text[rows], format=spelling, utc=True, errors="coerce", cache=False)
        ms[rows] = np.where(stamps.isna(), np.nan, stamps.as_unit("ms").asi8)
    return ms, zoned


def _floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
