"""The one reader of users' files, for the command line and for uploads."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from app import limits
from app.errors import AftercastError, InvalidInput, TooLarge
from app.formats import (
    delimited,
    dexcom_clarity,
    documents,
    excel,
    layout,
    libreview,
    parquet,
    side_by_side,
)
from app.formats.contents import Contents, Naming
from app.formats.dataset import Dataset
from app.formats.grouped_dates import filled_down
from app.formats.header import NoTable
from app.formats.options import ReadOptions
from app.formats.recognition import assemble
from app.formats.rows import read_rows
from app.formats.table import Opener, Table

Progress = Callable[[float], None]

EXTENSIONS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".json")
EXPORTS = {"dexcom-clarity": dexcom_clarity, "libreview": libreview}
MAX_EXPANDED_BYTES = 256 * 2**20  # of an upload
_USE_IMPORT = "`aftercast import` has no such limit"


def read_paths(
    paths: Sequence[Path], options: ReadOptions, progress: Progress | None = None
) -> Dataset:
    """Read files and folders as one data set. `progress` hears the share done, from 0 to 1."""
    names = _named_files(paths)
    sizes = {path: path.stat().st_size for path in names}
    total, done = max(sum(sizes.values()), 1), 0
    files: list[Contents] = []

    def report(size: int, share: float) -> None:
        if progress:
            progress((done + share * size) / total)

    for path, name in names.items():
        naming = Naming(options.series or name, bool(options.series), len(names) > 1)
        with blaming(str(path)):
            files += _read(partial(_open, path), naming, options, partial(report, sizes[path]))
        report(sizes[path], 1.0)
        done += sizes[path]
    with blaming(", ".join(map(str, paths[:3]))):
        return assemble(files, options)


def read_upload(name: str, data: bytes, options: ReadOptions) -> Dataset:
    """Read one uploaded file, within the limits of a request."""
    open_file = partial(io.BytesIO, data)
    stem = PureWindowsPath(name).stem or "upload"
    # The name is left out of errors, which may be logged: exports are named after the patient.
    with _in_sentences():
        if _expanded_size(data) > MAX_EXPANDED_BYTES:
            raise TooLarge(f"unpacks to more than {MAX_EXPANDED_BYTES // 2**20} MB; {_USE_IMPORT}")
        naming = Naming(options.series or stem, bool(options.series))
        dataset = assemble(_read(open_file, naming, options, lambda _: None), options)
        readings = sum(len(one.times) for one in dataset.series)
        for count, limit, what in (
            (readings, limits.MAX_READINGS_A_REQUEST, "readings"),
            (len(dataset.series), limits.MAX_SERIES_A_REQUEST, "series"),
        ):
            if count > limit:
                raise TooLarge(f"has {count:,} {what}, and the limit is {limit:,}; {_USE_IMPORT}")
    return dataset


def _open(path: Path) -> BinaryIO:
    return path.open("rb")


def _expanded_size(data: bytes) -> int:
    if data.startswith(parquet.MAGIC):
        return parquet.expanded_size(partial(io.BytesIO, data))
    if data.startswith(excel.XLSX_MAGIC):
        return excel.expanded_size(partial(io.BytesIO, data), MAX_EXPANDED_BYTES)
    return len(data)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except AftercastError as error:
        raise type(error)(f"{name}: {error}") from None
    except OSError as error:
        raise InvalidInput(f"{name}: {error.strerror}") from None


@contextmanager
def _in_sentences() -> Iterator[None]:
    """The readers word their messages to follow a file's name."""
    try:
        yield
    except AftercastError as error:
        message = re.sub(r"^(?=(is|has|holds|unpacks|cannot be) )", "The file ", str(error))
        raise type(error)(f"{message[:1].upper()}{message[1:].removesuffix('.')}.") from None


def _named_files(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file with a name that no other has, so that two people's readings never join."""
    names: dict[Path, str] = {}
    for path in paths:
        if path.is_dir():
            found = {
                file: file.relative_to(path).with_suffix("").as_posix()
                for file in sorted(path.rglob("*"))
                if file.is_file()
                and file.suffix.lower() in EXTENSIONS
                and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
            }
            if not found:
                raise InvalidInput(f"{path}: holds no file ending in {', '.join(EXTENSIONS)}")
            names |= found
        elif path.is_file():
            names[path] = path.stem
        else:
            raise InvalidInput(f"{path}: is not a file or a folder")
    if len(set(names.values())) < len(names):
        root = os.path.commonpath([path.resolve().parent for path in names])
        names = {path: path.resolve().relative_to(root).as_posix() for path in names}
        stems = {path: name.removesuffix(path.suffix) for path, name in names.items()}
        return stems if len(set(stems.values())) == len(stems) else names
    return names


def _start_of(open_file: Opener) -> bytes:
    with open_file() as file:
        return file.read(8)


def tables_in(open_file: Opener, options: ReadOptions) -> list[Table]:
    start = _start_of(open_file)
    if start.startswith(parquet.MAGIC):
        return parquet.read_tables(open_file, options)
    if start.startswith((excel.XLSX_MAGIC, excel.XLS_MAGIC)):
        return excel.read_tables(open_file, options)
    return delimited.read_tables(open_file, options)


def _read(
    open_file: Opener, naming: Naming, options: ReadOptions, progress: Progress
) -> list[Contents]:
    if not _start_of(open_file).startswith((parquet.MAGIC, excel.XLSX_MAGIC, excel.XLS_MAGIC)):
        with delimited.decoded(open_file, options.encoding) as text:
            start_of_text = text.read(4096)
            if not start_of_text.strip():
                raise InvalidInput("is empty")
            if options.format in documents.READERS or documents.looks_like(start_of_text):
                return [documents.read(start_of_text + text.read(), naming, options)]
    tables = tables_in(open_file, options)
    found, faults = [], []
    for table in tables:
        try:
            with _blaming_sheet(table, tables):
                found.append(_recognised(table, options))
        except NoTable as fault:
            faults.append(fault)
    if not found:
        raise faults[0]
    parts = []
    for table, layouts in found:
        own = naming
        if len(found) > 1:
            own = Naming(f"{naming.file}/{table.sheet}", naming.given, among_several=True)
        with _blaming_sheet(table, tables):
            parts += [read_rows(table, each, own, options, progress) for each in layouts]
    parts[0].notes += [*tables[0].notes, *(f"not read: {fault}" for fault in faults)]
    return parts


def _blaming_sheet(table: Table, tables: list[Table]) -> AbstractContextManager[None]:
    return blaming(f"sheet {table.sheet!r}") if len(tables) > 1 else nullcontext()


def _recognised(table: Table, options: ReadOptions) -> tuple[Table, list[layout.Layout]]:
    if not table.head:
        raise NoTable("has a header and no rows")
    if options.format in documents.READERS:
        raise InvalidInput(f"is a table, and the {options.format} format is JSON")
    for name, export in EXPORTS.items():
        if options.format == name or (options.format is None and export.looks_like(table)):
            return table, [export.layout(table, options)]
    if len(spans := side_by_side.spans(table, options)) > 1:
        return table, side_by_side.layouts(table, spans, options)
    table = filled_down(table)
    return table, [layout.recognise(table, options)]
