"""A table's rows as series, given its layout."""

import hashlib
import re
import time
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools, Floats, Ints
from app.errors import InvalidInput
from app.formats import clocks, glucose
from app.formats.contents import NOT_A_READING, Contents, Naming, source_label
from app.formats.dataset import SeriesReadings
from app.formats.layout import HIGH, LOW, Layout
from app.formats.numbers import decimal_mark, is_missing, is_quantity, is_unit, parse_numbers
from app.formats.options import ReadOptions
from app.formats.remarks import REMARK
from app.formats.table import Batch, Table, as_text, matches, narrowed, plain
from app.formats.times import TimeParser, is_day_first, offset_in

Key = tuple[tuple[str, ...], int]  # a row's ids or its source, and the value's column

# How Clarity and LibreView name their downloads, which is after the patient.
_DOWNLOAD_NAME = re.compile(r"clarity.export.|.glu[ck]ose.\d")
TIME, NUMBER = "a time", "a number"
ZONE_FROM_HEADING = "times are taken to have the offset from UTC that their heading states"
CLOCKS_WENT_BACK = (
    "clocks went back during the recording, so later times were moved on by an hour to keep "
    "every reading; pass --timezone to place them exactly"
)


def read_rows(
    table: Table,
    layout: Layout,
    naming: Naming,
    options: ReadOptions,
    progress: Callable[[float], None],
) -> Contents:
    reader = _Reader(table, layout, options)
    for batch in table.batches():
        reader.take(batch)
        progress(batch.share_read)
    return reader.finish(naming)


class _Reader:
    """Gathers batches as flat arrays, 21 bytes a reading, and splits them into series at last."""

    def __init__(self, table: Table, layout: Layout, options: ReadOptions) -> None:
        self.table, self.layout, self.options = table, layout, options
        profile = "cgm" if layout.says_glucose else None
        self.contents = Contents(layout.format, profile=profile, unit=layout.unit)
        self.keys: dict[Key, int] = {}
        self.pieces: dict[str, list[np.ndarray]] = {"key": [], "ms": [], "zoned": [], "value": []}
        self.first_labels: dict[Key, str] = {}
        self.started = {i for i in layout.values if table.sample(i) or len(layout.values) == 1}
        mark = table.decimal or options.decimal
        self.decimal = cache(
            lambda: mark or decimal_mark(table.texts(layout.values, Batch.numbers), table.separator)
        )
        self.times = TimeParser(cache(self._day_first))
        self.offset_ms = offset_in(table.names[i] for i in layout.time)

    def _day_first(self) -> bool:
        if self.options.day_first is not None:
            return self.options.day_first
        return is_day_first(self.table.texts(self.layout.time[:1], Batch.cells))

    def take(self, batch: Batch) -> None:
        layout, contents = self.layout, self.contents
        keep = ~_blank_rows([batch.columns[i] for i in layout.span or range(len(batch.columns))])
        if layout.kind:
            kinds = narrowed(as_text(batch.columns[layout.kind[0]]))
            keep = contents.leave_out(keep, ~matches(kinds, layout.kind[1]), NOT_A_READING)
        cells = batch.columns[layout.time[0]]
        if len(layout.time) > 1:
            parts = (as_text(batch.columns[i]) for i in layout.time)
            cells = as_text(pc.binary_join_element_wise(*parts, " "))
        times = self.times.parse(cells)
        misdated = times.unreadable
        if (keep & misdated).any():
            misdated = misdated & ~self._footers(batch, cells)
        keep = self._refuse(batch, keep, misdated, cells, TIME)
        keep = contents.with_usable_times(keep, times.ms)
        labels, label_of = _distinct(batch, layout.ids or layout.sources)
        if layout.ids:
            unnamed = np.array([not any(label) for label in labels], bool)[label_of]
            keep = contents.leave_out(keep, unnamed, "no id")
        for column in layout.values:
            values, kept = self._values(batch, column, keep)
            self._check_labels(batch, kept)
            codes = [self.keys.setdefault((label, column), len(self.keys)) for label in labels]
            self.pieces["key"].append(np.array(codes, np.int32)[label_of[kept]])
            self.pieces["ms"].append(times.ms[kept].astype(np.int64))
            self.pieces["zoned"].append(times.zoned[kept])
            self.pieces["value"].append(values[kept])

    def _footers(self, batch: Batch, time_cells: pa.Array) -> Bools:
        """Rows that need no time: totals, remarks, and those with no number."""
        values = (parse_numbers(batch.numbers(i), self.decimal)[0] for i in self.layout.values)
        is_empty = np.logical_and.reduce([np.isnan(each) for each in values])
        return is_empty | matches(as_text(time_cells), REMARK)

    def _values(self, batch: Batch, column: int, keep: Bools) -> tuple[Floats, Bools]:
        cells = batch.numbers(column)
        values, unreadable = parse_numbers(cells, self.decimal)
        if column not in self.started:  # empty so far: a series that starts late, or remarks
            if not np.isfinite(values).any():
                return values, np.zeros(len(keep), bool)
            self.started.add(column)
        if self.layout.sensor_high and unreadable.any():
            # Marked now and given their value once the unit is known.
            for pattern, mark in ((LOW, -np.inf), (HIGH, np.inf)):
                censored = matches(cells, pattern)
                values[censored], unreadable[censored] = mark, False
            checked = np.where(np.isinf(values) & matches(cells, f"{LOW}|{HIGH}"), 0, values)
        else:
            checked = values
        keep = self._refuse(batch, keep, unreadable, cells, NUMBER)
        return values, self.contents.with_usable_values(keep, checked)

    def _refuse(self, batch: Batch, keep: Bools, bad: Bools, cells: pa.Array, what: str) -> Bools:
        if (keep & bad).any() and not self.options.skip_bad_rows:
            row = int((keep & bad).argmax())
            cell = str(cells[row])
            remedy = "correct it, or pass --skip-bad-rows to leave such rows out"
            if what == NUMBER and is_quantity(cell):
                remedy = "export plain numbers in one unit"
            elif what == TIME and bad[keep].all():
                remedy = "write times as in 2027-01-31 14:05, or pass --time-column for another"
            raise InvalidInput(
                f"row {batch.first_row + row}: {cell[:40]!r} is not {what}; {remedy}"
            )
        return self.contents.leave_out(keep, bad, f"not {what}")

    def _check_labels(self, batch: Batch, keep: Bools) -> None:
        layout, listed = self.layout, self.table.listed
        for column in layout.doubtful_ids:
            if self._varies(batch, column, keep, _stated if layout.ids else str):
                remedy = (
                    f"for each column that does, such as {listed(layout.ids)}"
                    if layout.ids
                    else "if so, or --series with a name if the file is one series"
                )
                raise InvalidInput(
                    f"cannot tell whether column {listed([column])} names series: "
                    f"pass --id-column {remedy}"
                )
        if layout.unit_column is not None and self._varies(batch, layout.unit_column, keep, _unit):
            raise InvalidInput(
                f"the unit in column {listed([layout.unit_column])} changes within a series: "
                "export each series in one unit, or pass --id-column for each column that tells "
                "series apart"
            )

    def _varies(self, batch: Batch, column: int, keep: Bools, spell: Callable[[str], str]) -> bool:
        """Within one series, in the rows so far."""
        labels, label_of = _distinct(batch, (*self.layout.ids, column))
        cells = [(labels[i][:-1], spell(labels[i][-1])) for i in np.unique(label_of[keep])]
        first = self.first_labels.setdefault
        return any(cell and first((ids, column), cell) != cell for ids, cell in cells)

    def finish(self, naming: Naming) -> Contents:
        if not self.keys:
            return self.contents
        codes = np.concatenate(self.pieces.pop("key"))
        counts = np.bincount(codes, minlength=len(self.keys))
        order = np.argsort(codes, kind="stable")
        del codes
        ms, zoned, values = (self._gathered(name, order) for name in ("ms", "zoned", "value"))
        self._settle_censored(values)
        name = self._file_id(naming, ms, values)
        ends = np.cumsum(counts)
        filled = [key for key, code in self.keys.items() if counts[code]]
        columns = {column for _, column in filled}
        several = len(columns) > 1 or self.layout.among_several
        for labels, column in filled:
            code = self.keys[labels, column]
            part = slice(ends[code] - counts[code], ends[code])
            times = self._instants(ms[part], zoned[part])
            source = source_label(times) if self.layout.sources and len(filled) > 1 else None
            series = self._series_id(naming, name, labels, column, several=several)
            _refuse_mixture(times, values[part])
            self.contents.add(SeriesReadings(series, times, values[part], source))
        if unread := sorted({*self.layout.unread, *self.layout.values} - columns):
            self.contents.notes.append(
                "columns not read (--value-column picks among those of numbers): "
                + self.table.listed(unread)
            )
        return self.contents

    def _gathered(self, name: str, order: Ints) -> np.ndarray:
        return np.concatenate(self.pieces.pop(name))[order]

    def _settle_censored(self, values: Floats) -> None:
        censored = np.isinf(values)
        if self.layout.sensor_high and censored.any():
            unit = self.layout.unit or glucose.unit_of(values[~censored])
            limits = np.where(values[censored] < 0, glucose.SENSOR_LOW, self.layout.sensor_high)
            values[censored] = glucose.convert(limits, glucose.MG_DL, unit)

    def _instants(self, ms: Ints, zoned: Bools) -> Ints:
        if zoned.all():
            return ms
        wall, zone, offset = ms[~zoned], self.options.timezone, self.offset_ms
        is_local = zone not in (None, "UTC")
        if offset == 0:
            self.contents.notes += [ZONE_FROM_HEADING] * is_local
            return ms
        # Any other offset may be only a zone's winter one, so a named zone knows better.
        if zone and (is_local or offset is None):
            ms[~zoned] = clocks.in_zone(wall, zone)
            return ms
        if offset is None:
            _refuse_local_times_ahead(wall)
        else:
            self.contents.notes.append(ZONE_FROM_HEADING)
        if (moved := clocks.without_zone(wall)) is not wall:
            self.contents.notes.append(CLOCKS_WENT_BACK)
        ms[~zoned] = moved - (offset or 0)
        return ms

    def _file_id(self, naming: Naming, ms: Ints, values: Floats) -> str:
        private, name = self.layout.private, plain(naming.file)
        if private is None or naming.given:
            return naming.file
        if not _DOWNLOAD_NAME.search(name) and not any(len(w) > 1 and w in name for w in private):
            return naming.file
        self.contents.notes.append(
            "a file named after its patient got an id made from its readings; "
            "pass --series to choose one, or to add to an earlier import"
        )
        return "cgm-" + hashlib.sha256(ms.tobytes() + values.tobytes()).hexdigest()[:10]

    def _series_id(
        self, naming: Naming, file: str, labels: tuple[str, ...], column: int, *, several: bool
    ) -> str:
        heading = self.table.names[column] or f"column {column + 1}"
        if self.table.names.count(heading) > 1:
            heading += f" (column {column + 1})"
        if self.layout.ids:
            return "/".join([file] * naming.given + [*labels] + [heading] * several)
        if several:
            return naming.of_part(heading)
        # Another column of the same file may be imported next, and must not land on this one.
        picked = self.options.value_columns and self.layout.unused and not naming.given
        return f"{file}/{heading}" if picked else file


def _stated(cell: str) -> str:
    return "" if is_missing(cell) else cell


def _unit(cell: str) -> str:
    return plain(cell) if is_unit(cell) else ""


def _blank_rows(columns: list[pa.Array]) -> Bools:
    blank = np.ones(len(columns[0]), bool)
    for cells in columns:
        if not blank.any():
            break
        blank &= matches(cells, "") if pa.types.is_string(cells.type) else False
    return blank


def _distinct(batch: Batch, columns: tuple[int, ...]) -> tuple[list[tuple[str, ...]], Ints]:
    """The combinations of these columns' cells, and which one each row has."""
    labels: list[tuple[str, ...]] = [()]
    label_of = np.zeros(len(batch.columns[0]), np.int64)
    for column in columns:
        coded = as_text(batch.columns[column]).dictionary_encode()
        names = [tidy(name) for name in coded.dictionary.to_pylist()]
        pairs = pa.array(label_of * len(names) + coded.indices.to_numpy()).dictionary_encode()
        known = (divmod(pair, len(names)) for pair in pairs.dictionary.to_pylist())
        labels = [(*labels[before], names[name]) for before, name in known]
        label_of = pairs.indices.to_numpy().astype(np.int64)
    return labels, label_of


def tidy(name: str) -> str:
    """Names that look the same are the same series."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip("\0")


def _refuse_local_times_ahead(wall: Ints) -> None:
    """A fresh export from east of Greenwich runs up to now and on, if it is taken for UTC."""
    ahead = wall - time.time() * 1000
    ahead = np.sort(ahead[ahead > clocks.HOUR / 2])
    # The last may be a stray, which tells nothing of the zone.
    if len(ahead) > 1 and ahead[-2] < 15 * clocks.HOUR:
        raise InvalidInput(
            f"its times state no zone, and as UTC they run {ahead[-2] / clocks.HOUR:.0f} h "
            "ahead of the clock: pass --timezone, such as Europe/Berlin, or UTC if they are right"
        )


def _refuse_mixture(times: Ints, values: Floats) -> None:
    """Revisions are few. Many values at the same times are several series under one id."""
    if (times[1:] > times[:-1]).all():
        return
    order = np.argsort(times, kind="stable")
    clashes = np.count_nonzero((np.diff(times[order]) == 0) & (np.diff(values[order]) != 0))
    if clashes > max(len(times) // 4, 2):
        raise InvalidInput(
            f"{clashes:,} of a series' {len(times):,} rows repeat a time with another value: pass "
            "--id-column for each column that tells series apart, or --time-column for finer times"
        )
