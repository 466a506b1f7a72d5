"""Dates that stand only on a day's first row, as merged cells and pivot tables are exported."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from app.formats.columns import has_clock, mostly
from app.formats.numbers import is_number
from app.formats.remarks import REMARK
from app.formats.table import Batch, Table, as_text, matches
from app.formats.times import is_date


def filled_down(table: Table) -> Table:
    """Only where a clock or a label tells a day's rows apart. A stray gap stays a gap."""
    found = _date_and_label(table)
    if found is None:
        return table
    date, label = found

    def batches() -> Iterator[Batch]:
        above = ""
        for batch in table.batches():
            columns = list(batch.columns)
            columns[date], above = _filled(as_text(columns[date]), as_text(columns[label]), above)
            yield replace(batch, columns=columns)

    dates, labels = (pa.array([row[i] for row in table.head]) for i in found)
    dates, _ = _filled(dates, labels, "")
    rows = zip(table.head, dates.to_pylist(), strict=True)
    head = [[*row[:date], cell, *row[date + 1 :]] for row, cell in rows]
    return replace(table, head=head, batches=batches)


def _date_and_label(table: Table) -> tuple[int, int] | None:
    columns = range(len(table.names))
    dates = [i for i in columns if mostly(table, i, is_date)]
    if len(dates) != 1 or has_clock(table, date := dates[0]):
        return None
    written = table.sample(date)
    continued = [row for above, row in pairwise(table.head) if above[date] and not row[date]]
    if len(set(written)) < len(written) or len(continued) < max(len(written) / 2, 2):
        return None
    labels = (
        i for i in columns if all(row[i] for row in continued) and not mostly(table, i, is_number)
    )
    return next(((date, label) for label in labels), None)


def _filled(dates: pa.Array, labels: pa.Array, above: str) -> tuple[pa.Array, str]:
    """Also gives the last date, which is `above` the next batch."""
    is_blank = matches(dates, "")
    carried = pc.fill_null_forward(pc.if_else(is_blank, None, dates)).fill_null(above)
    continues = is_blank & ~matches(labels, f"|{REMARK}")
    return pc.if_else(continues, carried, dates), carried[-1].as_py() if len(dates) else above
