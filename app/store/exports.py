"""Stored forecasts in the order of an export."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, select, tuple_

from app.arrays import Ints
from app.store import blocks
from app.store.forecasts import ForecastRow
from app.store.series import Series
from app.store.tables import forecasts as table

_KEY = (table.c.series_id, table.c.origin, table.c.digest)
# At a step of a day, these span both changes of the clock.
_OLDEST_BLOCKS = 13


def page(
    connection: Connection, series_ids: Sequence[int], *, after: ForecastRow | None, limit: int
) -> Sequence[ForecastRow]:
    """By series and origin, which is the table's unique index, so no page needs a sort."""
    query = select(table).where(table.c.series_id.in_(series_ids))
    if after:
        query = query.where(tuple_(*_KEY) > (after.series_id, after.origin, after.digest))
    return connection.execute(query.order_by(*_KEY).limit(limit)).all()


def oldest_readings(connection: Connection, series: Series) -> tuple[Ints, Ints]:
    """The oldest slots that have a timed reading, and each one's first, in Unix milliseconds."""
    first = blocks.key_of(series.key, series.first_slot // blocks.BLOCK)
    found = blocks.load(connection, range(first, first + _OLDEST_BLOCKS))
    samples = np.frombuffer(b"".join(found[key].samples for key in sorted(found)), blocks.SAMPLE)
    samples = samples[samples["time"] != blocks.WHOLE_SLOT]
    slots, places = np.unique(samples["slot"], return_index=True)
    return slots, samples["time"][places] + 1000 * series.phase
