"""A program: a workbook on standard input, its sheets as JSON on standard output.

The Excel library ends its process on some damaged files, so it gets one of its own.
"""

import io
import math
import sys
from datetime import datetime, timedelta
from typing import Any

import orjson
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

MAX_MEMORY = 4 * 2**30


def _simplified(cell: Any) -> str | float:
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    if isinstance(cell, datetime) and cell.microsecond >= 995_000:
        # A column of times filled by adding a step falls just short of whole seconds.
        cell = cell.replace(microsecond=0) + timedelta(seconds=1)
    return str(cell).strip()


def _rows(sheet: CalamineSheet) -> list[list[str | float]]:
    rows = [list(map(_simplified, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A merged date or label is that of each row beside it. A merged amount counts once.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        merged = rows[top : bottom + 1]
        if merged and column < len(merged[0]) and isinstance(merged[0][column], str):
            for row in merged:
                row[column] = merged[0][column]
    return rows


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = {
        about.name: {
            "hidden": about.visible != SheetVisibleEnum.Visible,
            "rows": _rows(workbook.get_sheet_by_name(about.name)),
        }
        for about in workbook.sheets_metadata
    }
    sys.stdout.buffer.write(orjson.dumps(sheets))


if __name__ == "__main__":
    main()
