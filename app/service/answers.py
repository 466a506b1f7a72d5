"""A forecast as it is kept, and as it is shown."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.arrays import Floats
from app.correction.crossing import Crossing
from app.correction.quantiles import at_levels
from app.correction.resting import with_departures
from app.service.forecast_ids import forecast_id
from app.store.forecasts import ForecastRow
from app.store.packing import unpack_quantiles
from app.store.series import Series
from app.timeline import rfc3339

# Shown digits, counted from the forecast's own range. Models work in float32 or lower.
DIGITS = 6
SHOWN_FACTS = ("status", "last_observed", "observed_fraction", "corrected_steps")

Threshold = tuple[str, float]  # "below" or "above", and a value


@dataclass(frozen=True)
class Forecast:
    series: Series | None
    origin: int
    start: int
    method: str
    frozen: Floats  # [LEVELS, step]
    served: Floats
    # All else that showing or scoring it takes, as JSON. It never names the series.
    facts: dict[str, Any]

    @classmethod
    def from_row(cls, row: ForecastRow, series: Series) -> Self:
        frozen = unpack_quantiles(row.frozen)
        served = unpack_quantiles(row.served) if row.served else frozen
        return cls(series, row.origin, row.facts["start"], row.method, frozen, served, row.facts)

    @cached_property
    def digest(self) -> int:
        """Equal for a repeat of the same answer, so that a retried request is scored once."""
        asked = repr((self.method, self.facts["levels"], self.facts["thresholds"])).encode()
        digest = hashlib.blake2b(asked + self.served.tobytes(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    @property
    def thresholds(self) -> list[Threshold]:
        stated = self.facts["thresholds"]
        return [(direction, value) for direction in stated for value in stated[direction]]

    def chances(self, thresholds: list[Threshold], *, frozen: bool = False) -> Floats:
        """[threshold, 2, step]: of being beyond each at the step, and at any time up to it."""
        if not thresholds:
            return np.zeros((0, 2, self.served.shape[1]))
        kind = "frozen" if frozen or self.method == "frozen" else "served"
        quantiles = self.frozen if frozen else self.served
        values = np.array([value for _, value in thresholds])
        if habits := self.facts.get("habits"):
            of_threshold = dict(zip(self.thresholds, habits, strict=True))
            values, share, onsets = np.array([of_threshold[each] for each in thresholds]).T
        at_step, by_step = Crossing(**self.facts["crossings"][kind]).chances(
            np.broadcast_to(quantiles, (len(thresholds), *quantiles.shape)),
            last=np.full(len(thresholds), self.facts["last"]),
            thresholds=values,
            below=np.array([direction == "below" for direction, _ in thresholds]),
        )
        # The quantiles' tails are extended, and know nothing of the bounds.
        possible = np.array([self._can_cross(*threshold) for threshold in thresholds])[:, None]
        both = at_step * possible, by_step * possible
        return np.stack(with_departures(*both, share, onsets) if habits else both, axis=1)

    def _can_cross(self, direction: str, value: float) -> bool:
        lower, upper = self.facts["bounds"]
        if direction == "below":
            return lower is None or value > lower
        return upper is None or value < upper


def show(forecast: Forecast, *, step: int, digest: int | None) -> dict[str, Any]:
    """The forecast as the API gives it, with NumPy arrays. `digest` is None if it is not stored."""
    facts, series = forecast.facts, forecast.series
    swing = float(forecast.frozen.max() - forecast.frozen.min())
    decimals = min(DIGITS - 1 - math.floor(math.log10(swing)), 300) if swing else None
    frozen, served = _curves(np.stack([forecast.frozen, forecast.served]), facts, decimals)
    key = None if series is None or digest is None else forecast_id(series, forecast.origin, digest)
    return {
        "id": series and series.name,
        "forecast_id": key,
        "start": rfc3339(forecast.start),
        "step": step,
        **{name: facts[name] for name in SHOWN_FACTS},
        "method": forecast.method,
        **served,
        "frozen": frozen,
        "thresholds": _thresholds(forecast),
        "regime": facts["regime"],
        "evidence": facts["evidence"],
    }


def _curves(quantiles: Floats, facts: dict[str, Any], decimals: int | None) -> list[dict[str, Any]]:
    rows = at_levels(quantiles, (0.5, *facts["levels"]))
    if decimals is not None:
        rows = rows.round(decimals)
    # Rounding must not pass a bound that the forecast rests on.
    lower, upper = facts["bounds"]
    rows = np.ascontiguousarray(rows.clip(lower, upper))
    names = list(map(str, facts["levels"]))
    return [{"point": own[0], "quantiles": dict(zip(names, own[1:], strict=True))} for own in rows]


def _thresholds(forecast: Forecast) -> list[dict[str, Any]]:
    thresholds = forecast.thresholds
    chances = forecast.chances(thresholds).round(4)
    return [
        {"value": value, "direction": direction, "at_step": at_step, "by_step": by_step}
        for (direction, value), (at_step, by_step) in zip(thresholds, chances, strict=True)
    ]
