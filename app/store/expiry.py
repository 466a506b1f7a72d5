"""Deleting the oldest part of a series."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, case, delete, select

from app.store import blocks
from app.store.blocks import BLOCK, FIRST_NUMBER, SAMPLE, Block, key_of
from app.store.series import Series
from app.store.tables import exclusions, forecasts, outlooks, reading_blocks, windows
from app.store.tables import series as series_table


def reaching_before(
    connection: Connection, collection_id: int, *, step: int, seconds: float, limit: int
) -> Sequence[int]:
    """Ids of the series whose oldest slot, or that of a counter's total, was over by a time."""
    columns = series_table.c
    query = select(columns.id).filter_by(collection_id=collection_id).limit(limit)
    oldest = case(
        (columns.first_slot <= columns.last_slot, columns.first_slot * step + columns.phase),
        (columns.last_counter.is_(None), columns.written_at),
    )
    oldest_total = columns.last_counter[0].as_float() / 1000 + columns.phase
    latest = int(seconds) - step
    return connection.scalars(query.where((oldest <= latest) | (oldest_total <= latest))).all()


def drop_readings(connection: Connection, series: Series, before: int) -> int | None:
    """Delete the slots before one, and give the oldest filled slot that is left."""
    edge = key_of(series.key, before // BLOCK)
    older = reading_blocks.c.key.between(key_of(series.key, FIRST_NUMBER), edge - 1)
    connection.execute(delete(reading_blocks).where(older))
    if block := blocks.load(connection, [edge]).get(edge):
        values, samples = np.frombuffer(block.slots, "<f8"), np.frombuffer(block.samples, SAMPLE)
        values = np.where(np.arange(BLOCK) < before % BLOCK, np.nan, values).astype("<f8")
        trimmed = Block(values.tobytes(), samples[samples["slot"] >= before].tobytes())
        blocks.save(connection, {edge: trimmed})
    pages = blocks.filled(connection, series.key, before, series.last_slot + 1)
    return next((int(slots[0]) for slots, _ in pages if len(slots)), None)


def drop_windows(connection: Connection, series_id: int, *, before_origin: int) -> None:
    statement = delete(windows).filter_by(series_id=series_id)
    connection.execute(statement.where(windows.c.origin < before_origin))


def drop_forecasts(connection: Connection, series_id: int, *, last_origin: int) -> None:
    for table in (forecasts, outlooks):
        statement = delete(table).filter_by(series_id=series_id)
        connection.execute(statement.where(table.c.origin <= last_origin))


def drop_exclusions(connection: Connection, series_id: int, *, over_by: float) -> None:
    statement = delete(exclusions).filter_by(series_id=series_id)
    connection.execute(statement.where(exclusions.c.ends <= int(over_by)))
