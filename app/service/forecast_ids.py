"""A forecast's id holds its series and origin, so an outcome needs no stored forecast."""

import base64
import struct
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from app.errors import NotFound
from app.store.series import Series, by_ids

LAYOUT = struct.Struct(">6sIqq")


class ForecastKey(NamedTuple):
    series_id: int
    nonce: int
    origin: int
    digest: int


def forecast_id(series: Series, origin: int, digest: int) -> str:
    packed = LAYOUT.pack(series.key.to_bytes(6), series.nonce, origin, digest)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def series_of(
    connection: Connection, collection_id: int, keys: Sequence[ForecastKey]
) -> list[Series | None]:
    """None for one that has been erased, or is of another collection or store."""
    members = by_ids(connection, collection_id, [key.series_id for key in keys]).values()
    known = {(series.key, series.nonce): series for series in members}
    return [known.get((key.series_id, key.nonce)) for key in keys]


def unknown_forecast(text: str) -> NotFound:
    return NotFound(f"forecast_id {text[:80]!r} is not of any series in this collection.")


def parse_forecast_id(text: str) -> ForecastKey:
    try:
        series_id, nonce, origin, digest = LAYOUT.unpack(base64.urlsafe_b64decode(text + "="))
    except ValueError, struct.error:
        raise unknown_forecast(text) from None
    return ForecastKey(int.from_bytes(series_id), nonce, origin, digest)
