"""Rows and columns, whichever kind of file held them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from app.arrays import Bools
from app.errors import InvalidInput

# Opens the file afresh, since a look ahead may run while it is being read.
Opener = Callable[[], BinaryIO]

# Bounds what is in memory as text at one time.
CELLS_A_BATCH = 600_000
HEAD_ROWS = 500


@dataclass(frozen=True)
class Batch:
    first_row: int  # as the user's editor counts, from 1
    columns: list[pa.Array]  # text is trimmed and never null
    share_read: float
    # The same columns, where a workbook's numbers must be spelled otherwise to be parsed.
    respelled: list[pa.Array] | None = None

    def cells(self, column: int) -> pa.Array:
        return self.columns[column]

    def numbers(self, column: int) -> pa.Array:
        return (self.respelled or self.columns)[column]


@dataclass(frozen=True)
class Table:
    names: list[str]
    head: list[list[str]]  # the first rows below the header as text, for recognition
    batches: Callable[[], Iterator[Batch]]  # starts from the top on each call
    title: list[list[str]] = field(default_factory=list)  # rows above the header
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None  # set where numbers were stored as such, whatever the user's mark
    notes: tuple[str, ...] = ()  # on what of the file is in no table

    def sample(self, column: int) -> list[str]:
        """The column's filled cells in the first rows."""
        return [row[column] for row in self.head if row[column]]

    def texts(
        self, columns: Collection[int], cells_of: Callable[[Batch, int], pa.Array]
    ) -> Iterator[list[pa.Array]]:
        """For each batch, those of the columns that hold text."""
        for batch in self.batches():
            cells = (cells_of(batch, column) for column in columns)
            yield [each for each in cells if pa.types.is_string(each.type)]

    def has(self, name: str) -> bool:
        return any(own and words(own) == words(name) for own in self.names)

    def find(self, name: str, option: str) -> int:
        for spelling in (str.strip, plain, words):
            found = [i for i, own in enumerate(self.names) if spelling(own) == spelling(name)]
            if len(found) == 1:
                return found[0]
        everything = self.listed(range(len(self.names)))
        raise InvalidInput(f"{option} {name!r} does not name one of the columns: {everything}")

    def listed(self, columns: Sequence[int]) -> str:
        shown = ", ".join(repr(self.names[i][:60]) for i in columns[:12])
        return shown + (f" and {len(columns) - 12} more" if len(columns) > 12 else "")


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def words(text: str) -> str:
    """Lower-case words, so that `Unique ID`, `unique_id` and `uniqueId` compare equal."""
    return " ".join(re.findall(r"[^\W_]+", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))))


def as_text(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def narrowed(cells: pa.Array) -> pa.Array:
    """Text with full-width digits and no-break spaces as their ASCII forms."""
    return cells if pc.all(pc.string_is_ascii(cells)).as_py() else pc.utf8_normalize(cells, "NFKC")


def matches(cells: pa.Array, pattern: str) -> Bools:
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)
    return found.to_numpy(zero_copy_only=False)
