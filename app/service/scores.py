"""How served forecasts have done, beside frozen and persistence."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.arrays import Floats, Ints
from app.correction import glucose
from app.correction.scoring import observed_mean, summarise
from app.service import cards
from app.service.answers import Forecast
from app.service.catalog import find_series
from app.service.core import Service
from app.service.settle import with_truth
from app.service.spec import Spec
from app.store import forecasts

SIDES = ("served", "frozen", "persistence")
MOST_SETTLED, MOST_PARTLY_OBSERVED = 10_000, 500


@dataclass(frozen=True)
class Scored:
    """The newest scored forecasts. Every field but `spec` is by forecast."""

    spec: Spec
    cards: cards.Cards
    series: Ints
    ends: Ints
    methods: list[str]


def scored(
    service: Service,
    name: str,
    series_name: str | None = None,
    *,
    start: float | None = None,
    end: float | None = None,
) -> Scored:
    """A forecast whose outcome is partly in counts with the slots that are closed."""
    with service.reading(name) as (connection, collection):
        key = None if series_name is None else find_series(connection, collection, series_name).key
        among = forecasts.starting_within(start, end, collection.spec.step)
        rows = forecasts.cards(
            connection, collection.id, series_id=key, limit=MOST_SETTLED, among=among
        )
        entries = {row.id: (row, row.card) for row in rows}
        waiting = forecasts.partly_observed(
            connection, collection.id, series_id=key, limit=MOST_PARTLY_OBSERVED, among=among
        )
        for row, series, truth in with_truth(connection, collection, waiting):
            forecast = Forecast.from_row(row, series)
            if card := cards.score_so_far(forecast, series, truth, collection.spec):
                entries[row.id] = row, card
    # An app may ask about one moment for a chart and again for an alert. The longest counts.
    by_length = sorted(entries.values(), key=lambda entry: (entry[0].last_slot, -entry[0].id))
    counted = {(row.series_id, row.origin, row.method): row.id for row, _ in by_length}.values()
    entries = {key: entries[key] for key in sorted(counted, reverse=True)}
    rows = [row for row, _ in entries.values()]
    return Scored(
        collection.spec,
        cards.Cards.unpack([card for _, card in entries.values()]),
        np.array([row.series_id for row in rows], np.int64),
        np.array([row.ends for row in rows], np.int64),
        [row.method for row in rows],
    )


def scores(
    service: Service, name: str, series_name: str | None = None, **span: float | None
) -> dict[str, Any]:
    return summary(scored(service, name, series_name, **span))


def summary(found: Scored) -> dict[str, Any]:
    sides = {side: summarise(found.cards.marks(side)) for side in SIDES}
    served, frozen = sides["served"], sides["frozen"]
    return {
        "forecasts": len(found.cards),
        **sides,
        "gain": {loss: gain(served[loss], frozen[loss]) for loss in ("mse", "mae", "crps")},
        "methods": dict(Counter(found.methods)),
        "crps_by_step": {
            side: as_list(observed_mean(found.cards.marks(side).crps, axis=0)) for side in SIDES
        },
        "glucose": glucose_safety(found.cards, found.spec),
    }


def gain(loss: float | None, frozen_loss: float | None) -> float | None:
    """The share of the frozen forecast's loss that was saved."""
    return 1 - loss / frozen_loss if loss is not None and frozen_loss else None


def as_list(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def glucose_safety(scorecards: cards.Cards, spec: Spec) -> dict[str, Any] | None:
    if not spec.unit or not len(scorecards):
        return None
    truth = scorecards["truth"].astype(np.float64)
    hour = int(np.clip(glucose.HOUR // spec.step, 1, truth.shape[1])) - 1
    return glucose.safety(
        truth=truth * spec.to_mg_dl,
        forecasts={
            side: (truth + scorecards[f"{side}_error"]) * spec.to_mg_dl for side in SIDES[:2]
        },
        last=observed_mean(truth + scorecards["persistence_error"]) * spec.to_mg_dl,
        low_chances={side: scorecards[f"{side}_low"][:, hour] for side in SIDES[:2]},
        step=spec.step,
    )
