"""Keep a corrector's bands honest on its newest outcomes, those that are only partly in too."""

import time
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats
from app.correction.calibration import calibrated_probits, with_incidents_thinned
from app.correction.quantiles import LEVELS
from app.correction.scoring import miss
from app.service import cards
from app.service.collection import Collection
from app.service.core import Service
from app.service.predicting import stale_seconds
from app.service.settle import with_truth
from app.store import collections, forecasts
from app.store.forecasts import ForecastRow
from app.store.packing import unpack_quantiles

# Forecasts. Past a horizon of 64 there are fewer, so that the work stays the same.
MOST_SETTLED, MOST_WAITING, FULL_UP_TO = 2000, 256, 64


def calibrate(service: Service, name: str) -> None:
    with service.reading(name) as (connection, collection):
        basis, frame = collection.row, collection.frame
        if basis.corrector_id is None:
            return
        share = min(FULL_UP_TO / frame.horizon, 1)
        settled = _settled(connection, collection, int(share * MOST_SETTLED))
        found = np.hstack([settled, _waiting(connection, collection, int(share * MOST_WAITING))])
    if not found.size:
        return
    # A device whose clock runs ahead must not make it illegal for the rest.
    newest = min(found[0].max(), time.time() // frame.step * frame.step)
    # With the newest slots in it, it would be illegal for a live series whose readings come late.
    through = int(newest) - stale_seconds(frame.step)
    found = found[:, found[0] <= through]
    if not found.size:
        return
    ends, series, misses, served = found[:, with_incidents_thinned(found[2], found[1])]
    slots = (ends - ends.min()) // frame.step
    readings = len(np.unique(series * (slots.max() + 1) + slots))
    probits = calibrated_probits(
        misses,
        served=served,
        independent=readings / frame.horizon,
        horizons=slots.max() / frame.horizon,
    )
    calibration = {"probits": probits.tolist(), "through": through}
    if calibration == basis.calibration:
        return
    with service.writing(name, durable=False) as (connection, current):
        if (current.row.corrector_id, current.row.erasures) == (basis.corrector_id, basis.erasures):
            collections.change(connection, current.id, calibration=calibration)


def _settled(connection: Connection, collection: Collection, limit: int) -> Floats:
    rows = forecasts.cards(
        connection, collection.id, limit=limit, corrector_id=collection.row.corrector_id
    )
    scored = cards.Cards.unpack([row.card for row in rows])
    return _by_step(rows, collection.frame.step, scored["candidate_miss"], scored["served_miss"])


def _waiting(connection: Connection, collection: Collection, limit: int) -> Floats:
    rows = forecasts.partly_observed(
        connection, collection.id, limit=limit, corrector_id=collection.row.corrector_id
    )
    outcomes, horizon = list(with_truth(connection, collection, rows)), collection.frame.horizon
    candidate, served = np.zeros((2, len(outcomes), len(LEVELS), horizon))
    truth = np.full((len(outcomes), horizon), np.nan)
    for place, (row, series, values) in enumerate(outcomes):
        closed = slice(len(cards.closed_part(values[:horizon], series, row.origin)))
        shown = row.served or row.frozen
        truth[place, closed] = values[closed]
        served[place, :, closed] = unpack_quantiles(shown)[:, closed]
        candidate[place, :, closed] = unpack_quantiles(row.candidate or shown)[:, closed]
    rows, step = [row for row, _, _ in outcomes], collection.frame.step
    return _by_step(rows, step, cards.candidate_miss(candidate, truth), miss(served, truth))


def _by_step(rows: Sequence[ForecastRow], step: int, candidate: Floats, served: Floats) -> Floats:
    """From misses [row, step], a column for each observed step: its end, series and two misses."""
    # A series whose guard is off gets no calibrated band, and its misses would widen the others'.
    was_served = np.array([row.method != "frozen" for row in rows], bool)
    place, lead = seen = np.nonzero(~np.isnan(candidate) & was_served[:, None])
    series = np.array([row.series_id for row in rows])
    first_ends = np.array([row.ends - (row.last_slot - row.origin) * step for row in rows])
    return np.stack([first_ends[place] + lead * step, series[place], candidate[seen], served[seen]])
