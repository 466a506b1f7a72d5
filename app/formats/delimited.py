"""CSV and TSV, read in batches so that a file's text is never in memory at once."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

import pandas as pd
import pyarrow as pa

from app.errors import InvalidInput
from app.formats.header import head_below, split_header
from app.formats.numbers import is_number
from app.formats.options import ReadOptions
from app.formats.remarks import LABEL
from app.formats.table import CELLS_A_BATCH, HEAD_ROWS, Batch, Opener, Table, as_text, matches
from app.formats.times import is_date

SEPARATORS = ";\t|,"
HEAD_CHARACTERS = 2_000_000


@contextmanager
def decoded(open_file: Opener, encoding: str) -> Iterator[TextIO]:
    with open_file() as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and encoding == "utf-8-sig":
            encoding = "utf-16"
    try:
        with io.TextIOWrapper(open_file(), encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise InvalidInput(
            f"is not {encoding.removesuffix('-sig')} text: name its encoding, "
            "such as --encoding cp1252"
        ) from None


def read_tables(open_file: Opener, options: ReadOptions) -> list[Table]:
    with open_file() as file:
        size = file.seek(0, io.SEEK_END)
    with decoded(open_file, options.encoding) as text:
        start = text.read(HEAD_CHARACTERS) + text.readline()
    split = {separator: _rows(start, separator) for separator in SEPARATORS}
    separator = max(split, key=lambda each: _clean_cells(split[each]))
    rows = split[separator]
    names, above = split_header(rows)
    width, head = len(names), head_below(rows, above, len(names))
    starts_with_date = bool(head) and is_date(head[0][0])

    def batches() -> Iterator[Batch]:
        row = above + 1
        with decoded(open_file, options.encoding) as text:
            for _ in islice(_reader(text, separator), above):
                pass
            # Spare columns catch rows that are too long, which would otherwise be cut short.
            for columns in _columns(text, separator, max(map(len, rows)) + 1, above):
                for spare in columns[width:]:
                    _refuse_filled(spare, columns[0] if starts_with_date else None, row)
                yield Batch(row, columns[:width], text.buffer.tell() / size)
                row += len(columns[0])

    return [Table(names, head, batches, rows[:above], separator)]


def _reader(text: TextIO, separator: str) -> Iterator[list[str]]:
    return csv.reader(text, delimiter=separator, skipinitialspace=True)


def _rows(text: str, separator: str) -> list[list[str]]:
    rows = []
    try:
        for row in islice(_reader(io.StringIO(text), separator), HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # an endless cell: under this separator the table stops here
        pass
    return rows


def _clean_cells(rows: list[list[str]]) -> tuple[int, int]:
    """How many dates and numbers a separator cuts out whole, and then how many cells."""
    cells = [cell for row in rows if len(row) > 1 for cell in row[:20]]
    whole = (cell for cell in cells if not re.search(r"[;\t|]|,$", cell))
    return sum(is_number(cell) or is_date(cell) for cell in whole), len(cells)


def _columns(text: TextIO, separator: str, width: int, above: int) -> Iterator[list[pa.Array]]:
    try:
        for frame in pd.read_csv(
            text,
            sep=separator,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(CELLS_A_BATCH // width, 1),
        ):
            if not isinstance(frame.index, pd.RangeIndex):  # pandas' use for surplus cells
                raise InvalidInput(f"row {above + 1} has more cells than the header")
            yield [as_text(pa.array(frame[i].to_numpy(), pa.string())) for i in range(width)]
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InvalidInput(f"cannot be split into cells: {cause}, below row {above}") from None


def _refuse_filled(spare: pa.Array, dates: pa.Array | None, first_row: int) -> None:
    filled = ~matches(spare, "")
    if dates is not None and filled.any():  # a footer may have commas of its own
        filled &= ~matches(dates, LABEL)
    if filled.any():
        raise InvalidInput(
            f"row {first_row + filled.argmax()} has more cells than the header; "
            "a cell that holds the separator needs quotes"
        )
