"""Excel workbooks, old and new. Each visible sheet that holds a table is read."""

import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from app.errors import InvalidInput
from app.formats.header import NoTable, head_below, split_header
from app.formats.numbers import is_number
from app.formats.options import ReadOptions
from app.formats.table import HEAD_ROWS, Batch, Opener, Table

XLSX_MAGIC = b"PK\x03\x04"
XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_DAMAGED = "cannot be opened as an Excel workbook: it is damaged, locked, too large or an archive"
_BYTES_A_CELL = 32
_MAX_SECONDS = 120


def expanded_size(open_file: Opener, limit: int) -> int:
    """Bytes that an .xlsx takes once open, where every cell up to the farthest one counts."""
    try:
        with open_file() as file, zipfile.ZipFile(file) as archive:
            size = sum(part.file_size for part in archive.infolist())
            for part in archive.infolist():
                if size <= limit:
                    size += _BYTES_A_CELL * _cells_spanned(archive.read(part))
            return size
    except zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError:
        raise InvalidInput(_DAMAGED) from None


def _cells_spanned(xml: bytes) -> int:
    rows, last = 0, b""
    for found in re.finditer(rb"\sr\s*=\s*[\"']([A-Za-z]{1,7})(\d{1,10})", xml):
        rows = max(rows, int(found[2]))
        last = max(last, found[1].upper().rjust(7, b"@"))
    return rows * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))


def read_tables(open_file: Opener, options: ReadOptions) -> list[Table]:
    tables, notes = [], []
    faults: list[NoTable] = []
    for name, sheet in _sheets(open_file, options.sheet).items():
        try:
            if sheet["hidden"] and options.sheet is None:
                raise NoTable(f"hidden sheets are read only by name, as with --sheet {name!r}")
            tables.append(_table(name, sheet["rows"]))
        except NoTable as fault:
            faults.insert(0 if sheet["hidden"] else len(faults), fault)
            if sheet["rows"]:
                notes.append(f"not read: sheet {name!r}: {fault}")
    if not tables:
        raise faults[0] if faults else InvalidInput("has no sheets")
    return [replace(table, notes=tuple(notes)) for table in tables]


def _sheets(open_file: Opener, wanted: str | None) -> dict[str, Any]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_cells.py"))]
    with open_file() as file:
        try:
            done = subprocess.run(
                command, input=file.read(), capture_output=True, check=True, timeout=_MAX_SECONDS
            )
        except subprocess.SubprocessError:
            raise InvalidInput(_DAMAGED) from None
    sheets = orjson.loads(done.stdout)
    if wanted is not None and wanted not in sheets:
        raise InvalidInput(f"has no sheet {wanted!r} among its {len(sheets)}")
    return sheets if wanted is None else {wanted: sheets[wanted]}


def _table(sheet: str, cells: list[list[str | float]]) -> Table:
    rows = [list(map(_text, row)) for row in cells[: 2 * HEAD_ROWS]]
    names, above = split_header(rows[:HEAD_ROWS])
    head = head_below(rows, above, len(names))
    written = {cell for row in cells[above:] for cell in row if isinstance(cell, str)}
    has_marks = any(("." in cell or "," in cell) and is_number(cell) for cell in written)

    def columns(spell: Callable[[str | float], str]) -> list[pa.Array]:
        body = cells[above:]
        return [pa.array([spell(row[i]) for row in body], pa.string()) for i in range(len(names))]

    batch = Batch(above + 1, columns(_text), 1.0, columns(_unmarked) if has_marks else None)
    decimal = None if has_marks else "."
    return Table(names, head, lambda: iter([batch]), rows[:above], sheet=sheet, decimal=decimal)


def _text(cell: str | float) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def _unmarked(cell: str | float) -> str:
    """1.219 as 1219e-3, which is the same whichever mark the sheet's text cells have."""
    if isinstance(cell, str) or "." not in _text(cell):
        return _text(cell)
    sign, digits, exponent = Decimal(repr(cell)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
