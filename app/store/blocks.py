"""Readings, stored as blocks of consecutive slots.

A block holds one value a slot, and the samples that those values were combined from. A slot
that was set directly, with no named source, has no samples.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, select

from app.arrays import Floats, Ints
from app.store.database import chunked, upsert
from app.store.packing import unpack_rows
from app.store.tables import reading_blocks as table

# Small, because each new reading rewrites its block.
BLOCK = 32
SAMPLE = np.dtype([("slot", "<i8"), ("time", "<i8"), ("value", "<f8"), ("source", "<u2")])
# The time of a sample that sets its slot for its source.
WHOLE_SLOT = np.iinfo(np.int64).max
FIRST_NUMBER, LAST_NUMBER = -(2**31), 2**31 - 1


class Block(NamedTuple):
    slots: bytes  # BLOCK float64 values, NaN for gaps
    samples: bytes  # SAMPLE records by slot, source and time


EMPTY = Block(np.full(BLOCK, np.nan, "<f8").tobytes(), b"")

_IN_RANGE = table.c.key.between(bindparam("low"), bindparam("high"))
_BY_KEYS = select(table).where(table.c.key.in_(bindparam("keys", expanding=True)))
_VALUES = select(table.c.key, table.c.slots).where(_IN_RANGE)


def key_of(series_id: int, number: int) -> int:
    """One integer that keeps a series' blocks together and in order."""
    return (series_id << 32) + number - FIRST_NUMBER


def _range(series_id: int, first: int = FIRST_NUMBER, last: int = LAST_NUMBER) -> dict[str, int]:
    return {"low": key_of(series_id, first), "high": key_of(series_id, last)}


def load(connection: Connection, keys: Sequence[int]) -> dict[int, Block]:
    return {
        key: Block(slots, samples)
        for piece in chunked(keys)
        for key, slots, samples in connection.execute(_BY_KEYS, {"keys": piece}).all()
    }


def numbers_of(connection: Connection, series_id: int) -> list[int]:
    keys = connection.scalars(select(table.c.key).where(_IN_RANGE), _range(series_id))
    return [key - key_of(series_id, 0) for key in keys]


def save(connection: Connection, blocks: dict[int, Block]) -> None:
    if blocks:
        rows = [{"key": key, "slots": b.slots, "samples": b.samples} for key, b in blocks.items()]
        connection.execute(upsert(connection.dialect.name, table, replace=Block._fields), rows)


def read(connection: Connection, series_id: int, start: int, stop: int) -> Floats:
    """The values of the slots from `start` up to `stop`, NaN where there is none."""
    first, last = start // BLOCK, (stop - 1) // BLOCK
    grid = np.full((max(last - first + 1, 0), BLOCK), np.nan)
    if rows := connection.execute(_VALUES, _range(series_id, first, last)).all():
        keys, slots = zip(*rows, strict=True)
        grid[np.array(keys) - key_of(series_id, first)] = unpack_rows(slots, "<f8")
    return grid.ravel()[start - first * BLOCK : stop - first * BLOCK]


def filled(
    connection: Connection, series_id: int, start: int, stop: int, *, newest_first: bool = False
) -> Iterator[tuple[Ints, Floats]]:
    """Pages of the filled slots in a range and their values, each page oldest first."""
    first, last = start // BLOCK, (stop - 1) // BLOCK
    page = _VALUES.order_by(table.c.key.desc() if newest_first else table.c.key).limit(256)
    while rows := sorted(connection.execute(page, _range(series_id, first, last)).all()):
        keys, data = zip(*rows, strict=True)
        numbers = np.array(keys) - key_of(series_id, 0)
        slots = (numbers[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        values = unpack_rows(data, "<f8").ravel()
        wanted = ~np.isnan(values) & (slots >= start) & (slots < stop)
        yield slots[wanted], values[wanted]
        first, last = (first, int(numbers[0]) - 1) if newest_first else (int(numbers[-1]) + 1, last)


def erase(connection: Connection, series_ids: Sequence[int]) -> None:
    if series_ids:
        connection.execute(delete(table).where(_IN_RANGE), [_range(key) for key in series_ids])
