"""Parquet, read in batches."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from app.errors import InvalidInput
from app.formats.options import ReadOptions
from app.formats.table import CELLS_A_BATCH, HEAD_ROWS, Batch, Opener, Table, as_text

MAGIC = b"PAR1"


@contextmanager
def _opened(open_file: Opener) -> Iterator[pq.ParquetFile]:
    try:
        with open_file() as file:
            yield pq.ParquetFile(file, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InvalidInput(f"is a damaged Parquet file ({type(error).__name__})") from None


def expanded_size(open_file: Opener) -> int:
    """Bytes once unpacked. A run of equal values takes none in the file, so cells count too."""
    with _opened(open_file) as parquet:
        about = parquet.metadata
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        return max(stored, 8 * about.num_rows * about.num_columns)


def read_tables(open_file: Opener, options: ReadOptions) -> list[Table]:
    with _opened(open_file) as parquet:
        names = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
        nested = [field.name for field in parquet.schema_arrow if field.name not in names]
        first = next(parquet.iter_batches(HEAD_ROWS, columns=names, use_threads=False), None)
        if first is None:
            raise InvalidInput("has no rows")
        cells = [as_text(_simplified(column)).to_pylist() for column in first.columns]

    def batches() -> Iterator[Batch]:
        done = 0
        with _opened(open_file) as parquet:
            rows = max(CELLS_A_BATCH // len(names), 2000)
            for batch in parquet.iter_batches(rows, columns=names, use_threads=False):
                columns = [_simplified(column) for column in batch.columns]
                yield Batch(done + 1, columns, done / max(parquet.metadata.num_rows, 1))
                done += len(batch)

    head = [list(row) for row in zip(*cells, strict=True)]
    notes = tuple(f"column {name[:60]!r} not read: it is nested" for name in nested)
    return [Table([name.strip() for name in first.schema.names], head, batches, notes=notes)]


def _simplified(column: pa.Array) -> pa.Array:
    """Numbers and times as they are, and all else as text."""
    column.validate(full=True)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp, pa.types.is_date)
    if any(is_kind(column.type) for is_kind in kept):
        return column
    if pa.types.is_binary(column.type) or pa.types.is_fixed_size_binary(column.type):
        text = [cell and cell.decode(errors="backslashreplace") for cell in column.to_pylist()]
        return as_text(pa.array(text, pa.string()))
    if isinstance(column.type, pa.BaseExtensionType):  # a UUID, most often
        return as_text(pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string()))
    return as_text(column)
