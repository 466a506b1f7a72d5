"""Remember served forecasts, and the windows among them that will join the memory."""

import zlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from app.errors import NotFound
from app.service import admission
from app.service.answers import Forecast, show
from app.service.collection import Collection
from app.service.core import Service
from app.service.forecast_ids import parse_forecast_id, series_of, unknown_forecast
from app.service.predicting import Prediction
from app.store import forecasts, windows
from app.store import series as series_store
from app.store.packing import pack_quantiles
from app.store.series import Series


def keep(service: Service, served_by: Collection, predictions: Sequence[Prediction]) -> None:
    """A power cut may lose the last of these. Their ids still resolve, so no outcome is lost."""
    fleet_size = service.fleet_sizes.get(served_by.id, 1)
    owned = [(p.forecast.series, p) for p in predictions if p.forecast.series]
    rows = [_forecast_row(served_by, series, p, fleet_size) for series, p in owned]
    with service.writing(served_by.name, durable=False) as (connection, collection):
        if collection.id != served_by.id:
            return
        if collection.row.erasures != served_by.row.erasures:
            left = series_store.by_ids(connection, collection.id, [s.key for s, _ in owned])
            rows = [row for row in rows if row["series_id"] in left]
            owned = [(series, p) for series, p in owned if series.id in left]
        forecasts.add(connection, rows)
        if (collection.serving, collection.exclusions) == (served_by.serving, served_by.exclusions):
            windows.add(connection, _admitted(connection, collection, owned, fleet_size))


def _forecast_row(
    collection: Collection, series: Series, prediction: Prediction, fleet_size: int
) -> dict[str, Any]:
    forecast, candidate = prediction.forecast, prediction.candidate
    steps = forecast.served.shape[1]
    frozen = pack_quantiles(forecast.frozen)
    served = None if forecast.method == "frozen" else pack_quantiles(forecast.served)
    own = None if candidate is None else pack_quantiles(candidate[:, :steps])
    # A tracked forecast must outlive its horizon, even if every series asks at every step.
    share = collection.spec.forecast_cap / (2 * max(fleet_size, 1) * steps)
    draw = zlib.crc32(b"%d %d" % (series.nonce, forecast.origin)) / 2**32
    return {
        "collection_id": collection.id,
        "series_id": series.key,
        "origin": forecast.origin,
        "digest": forecast.digest,
        "last_slot": forecast.origin + steps - 1,
        "ends": forecast.start + steps * collection.spec.step,
        "tracked": draw < share,
        "settled": draw >= share,
        "corrector_id": None if candidate is None else prediction.corrector_id,
        "method": forecast.method,
        "facts": forecast.facts,
        "frozen": frozen,
        "served": served,
        "candidate": None if own == served or draw >= share else own,
    }


def _admitted(
    connection: Connection,
    collection: Collection,
    owned: Sequence[tuple[Series, Prediction]],
    fleet_size: int,
) -> list[dict[str, Any]]:
    stride, lineage = admission.stride(collection, fleet_size), collection.serving.lineage
    newest: dict[int, int | None] = {}
    rows = []
    for series, prediction in owned:
        if series.key not in newest:
            newest[series.key] = windows.newest_origin(connection, series.key, lineage)
        origin, last = prediction.forecast.origin, newest[series.key]
        if prediction.window and (last is None or origin - last >= stride):
            queries, row = prediction.window
            if admission.has_full_context(queries.histories[row], collection.frame):
                rows.append(admission.window_row(collection, queries, row, origin))
                newest[series.key] = origin
    return rows


def fetch(service: Service, name: str, forecast_id: str) -> dict[str, Any]:
    key = parse_forecast_id(forecast_id)
    with service.reading(name) as (connection, collection):
        [series] = series_of(connection, collection.id, [key])
        if series is None:
            raise unknown_forecast(forecast_id)
        row = forecasts.get(connection, series.key, key.origin, key.digest)
    if row is None:
        raise NotFound("That forecast has expired. Its id still takes outcomes.")
    return show(Forecast.from_row(row, series), step=collection.spec.step, digest=row.digest)
