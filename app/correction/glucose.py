"""Scores that say whether a glucose forecast is safe, not only close. All values are in mg/dL."""

from typing import Any

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.correction.error_grids import NO_ZONE, ZONES, clarke_zones, parkes_zones

__all__ = ["clarke_zones", "parkes_zones", "safety"]

LEAD_MINUTES = (30, 60, 120)
LOW = 70
HOUR = 3600
ALARM_CHANCE = 0.5
FALSE_ALARM_RATES = (0.01, 0.05, 0.1)


def safety(
    *,
    truth: Floats,
    forecasts: dict[str, Floats],
    last: Floats,
    low_chances: dict[str, Floats],
    step: int,
) -> dict[str, Any]:
    """Score each named forecast beside persistence. A score with nothing to measure is None.

    `truth` and the medians in `forecasts` are [window, horizon]. `last` [window] is the newest
    reading, and `low_chances` [window] are of going under 70 within the hour. A lead that is not
    a whole number of steps within the horizon is left out: nothing is interpolated.
    """
    # A reading of 70 that went through mmol/L or single precision must not come back as a low.
    truth, last = truth.round(3), last.round(3)
    forecasts = forecasts | {"persistence": np.broadcast_to(last[:, None], truth.shape)}
    # Every forecast is scored on the same readings.
    truth = np.where(np.isnan(sum(forecasts.values())), np.nan, truth)
    leads = {}
    for minutes in LEAD_MINUTES:
        steps, left_over = divmod(60 * minutes, step)
        if not left_over and steps <= truth.shape[1]:
            leads[str(minutes)] = {
                name: _errors(truth=truth[:, steps - 1], forecast=forecast[:, steps - 1])
                for name, forecast in forecasts.items()
            }

    lows = None
    if 1 <= HOUR // step <= truth.shape[1]:
        hour = truth[:, : HOUR // step]
        went_low = np.asarray((hour < LOW).any(axis=1))
        chances = low_chances | {"persistence": (last < LOW).astype(np.float64)}
        is_known = (np.isnan(hour).mean(axis=1) <= 0.5) & ~np.isnan(sum(chances.values()))
        # A low that is already under way is easy to call, so new ones are scored apart too.
        lows = {
            group: {name: _alarms(chance[rows], went_low[rows]) for name, chance in chances.items()}
            for group, rows in (("all", is_known), ("new", is_known & (last >= LOW)))
        }
    return {"windows": len(truth), "leads": leads, "lows": lows}


def _errors(*, truth: Floats, forecast: Floats) -> dict[str, Any]:
    ranges = {
        "below_54": truth < 54,
        "below_70": truth < LOW,
        "70_to_180": (truth >= LOW) & (truth <= 180),
        "above_180": truth > 180,
        "above_250": truth > 250,
    }
    error = forecast - truth
    return _sizes(error[~np.isnan(truth)]) | {
        "by_range": {name: _sizes(error[rows]) for name, rows in ranges.items()},
        "clarke": _shares(clarke_zones(truth=truth, forecast=forecast)),
        "parkes": _shares(parkes_zones(truth=truth, forecast=forecast)),
    }


def _sizes(error: Floats) -> dict[str, Any]:
    """A positive bias means that the forecast ran high."""
    rmse = float(np.sqrt(np.mean(error**2))) if len(error) else None
    return {"readings": len(error), "rmse": rmse, "mae": _mean(np.abs(error)), "bias": _mean(error)}


def _shares(zones: Ints) -> dict[str, float | None]:
    return {zone: _mean(zones[zones != NO_ZONE] == place) for place, zone in enumerate(ZONES)}


def _alarms(chance: Floats, went_low: Bools) -> dict[str, Any]:
    before_lows, otherwise = chance[went_low], np.sort(chance[~went_low])[::-1]

    def recall_at(rate: float) -> float | None:
        """With the alarm set as low as that share of false alarms allows."""
        return (
            _mean(before_lows > otherwise[int(rate * len(otherwise))]) if len(otherwise) else None
        )

    return {
        "windows": len(chance),
        "lows": len(before_lows),
        "brier": _mean((chance - went_low) ** 2),
        "recall": _mean(before_lows >= ALARM_CHANCE),
        "false_alarms": int((otherwise >= ALARM_CHANCE).sum()),
        "false_alarm_rate": _mean(otherwise >= ALARM_CHANCE),
        "recall_at_false_alarm_rate": {str(rate): recall_at(rate) for rate in FALSE_ALARM_RATES},
    }


def _mean(values: Floats | Bools) -> float | None:
    return float(values.mean()) if len(values) else None
