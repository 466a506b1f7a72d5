"""A program: a workbook on standard input, each sheet's cells as JSON text on standard output.

The Excel library ends its process on some damaged files, so it gets one of its own.
"""

import io
import sys
from datetime import datetime, timedelta
from typing import Any

import orjson
from python_calamine import CalamineWorkbook

MAX_MEMORY = 4 * 2**30


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime) and cell.microsecond >= 995_000:
        # A column of times filled by adding a step falls just short of whole seconds.
        cell = cell.replace(microsecond=0) + timedelta(seconds=1)
    return str(cell).strip()


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = {}
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        sheets[name] = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    sys.stdout.buffer.write(orjson.dumps(sheets))


if __name__ == "__main__":
    main()
