"""Tables as CSV or Parquet, written a piece at a time."""

import calendar
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyarrow import csv, parquet

TYPES = {
    "text": pa.string(),
    "time": pa.timestamp("s", "UTC"),
    "whole": pa.int64(),
    "number": pa.float64(),
}
_MONTHS = "|".join(f"{name[:3]}({name[3:4]}|{name[3:]})?" for name in calendar.month_name[1:])
# A spreadsheet takes anything else for a formula, a number, a date or a truth value.
_STAYS_TEXT = re.compile(rf"(?!(true|false)\s*$|({_MONTHS})[\W\d]+$)([^\W\d]|{{)", re.IGNORECASE)


def as_text_cell(text: str) -> str:
    """With an apostrophe in front where needed. Taking one off gives the text back."""
    return text if _STAYS_TEXT.match(text) else f"'{text}"


def encode(
    columns: Mapping[str, str | pa.DataType], pieces: Iterable[Mapping[str, Any]], format: str
) -> Iterator[bytes]:
    """`columns` name each one's type; a piece holds an array for each. NaN is written as empty."""
    schema = pa.schema({name: TYPES.get(kind, kind) for name, kind in columns.items()})
    sink = _Sink()
    with (csv.CSVWriter if format == "csv" else parquet.ParquetWriter)(sink, schema) as writer:
        for piece in pieces:
            arrays = [pa.array(piece[f.name], f.type, from_pandas=True) for f in schema]
            writer.write_batch(pa.record_batch(arrays, schema))
            yield sink.drain()
    yield sink.drain()


class _Sink(io.BytesIO):
    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data
