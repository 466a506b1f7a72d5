"""A forecast's id holds its series and origin, so an outcome needs no stored forecast."""

import base64
import struct
from typing import NamedTuple

from app.errors import NotFound
from app.store.series import Series

LAYOUT = struct.Struct(">6sIqq")


class ForecastKey(NamedTuple):
    series_id: int
    nonce: int
    origin: int
    digest: int


def forecast_id(series: Series, origin: int, digest: int) -> str:
    packed = LAYOUT.pack(series.key.to_bytes(6), series.nonce, origin, digest)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def unknown_forecast(text: str) -> NotFound:
    return NotFound(f"forecast_id {text[:80]!r} is not of any series in this collection.")


def parse_forecast_id(text: str) -> ForecastKey:
    try:
        series_id, nonce, origin, digest = LAYOUT.unpack(base64.urlsafe_b64decode(text + "="))
    except (ValueError, struct.error):
        raise unknown_forecast(text) from None
    return ForecastKey(int.from_bytes(series_id), nonce, origin, digest)
