"""Excel workbooks, old and new. Each sheet that holds a table is read."""

import re
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import orjson
import pyarrow as pa

from app.errors import InvalidInput
from app.formats.header import NoTable, head_below, split_header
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
    tables, faults = [], []
    for name, rows in _sheets(open_file, options.sheet).items():
        try:
            tables.append(_table(name, rows))
        except NoTable as fault:
            faults.append(fault)
    if not tables:
        raise faults[0] if faults else InvalidInput("has no sheets")
    return tables


def _sheets(open_file: Opener, wanted: str | None) -> dict[str, list[list[str]]]:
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


def _table(sheet: str, rows: list[list[str]]) -> Table:
    names, above = split_header(rows[:HEAD_ROWS])
    columns = [pa.array([row[i] for row in rows[above:]], pa.string()) for i in range(len(names))]
    head = head_below(rows, above, len(names))
    batch = Batch(above + 1, columns, 1.0)
    return Table(names, head, lambda: iter([batch]), rows[:above], sheet=sheet)
