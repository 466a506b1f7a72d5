"""A backtest's scores, as JSON."""

from typing import Any

import numpy as np

from app.correction import scoring
from app.service import cards, scores
from workers.backtest.replay import Backtest


def marks_by_method(result: Backtest) -> dict[str, scoring.Marks]:
    marks = {
        method: scoring.mark(np.array([forecast.served for forecast in forecasts]), result.truth)
        for method, forecasts in result.forecasts.items()
    }
    return marks | {
        name: scoring.mark_point(point, result.truth) for name, point in result.baselines.items()
    }


def summarise(result: Backtest) -> dict[str, Any]:
    """Scaled CRPS is in each series' standard deviations, and leaves constant series out."""
    scales = np.where(result.scales > 0, result.scales, np.nan)
    methods: dict[str, dict[str, float | None]] = {}
    for name, marks in marks_by_method(result).items():
        scaled = scoring.observed_mean(scoring.observed_mean(marks.crps) / scales)
        methods[name] = scoring.summarise(marks) | {
            "scaled_crps": None if np.isnan(scaled) else float(scaled)
        }
    for name, own in methods.items():
        own["gain"] = scores.gain(own["scaled_crps"], methods["frozen"]["scaled_crps"])
        if name in result.forecasts:
            own["corrected"] = float(
                np.mean([f.method != "frozen" for f in result.forecasts[name]])
            )
    served = zip(result.forecasts["auto"], result.truth, strict=True)
    scorecards = cards.Cards.unpack([cards.score(*pair, result.spec) for pair in served])
    return {
        "settings": result.spec.model_dump(mode="json"),
        "auto": result.choice,
        "series": len(set(result.series)),
        "windows": len(result.series),
        "methods": methods,
        "glucose": scores.glucose_safety(scorecards, result.spec),
    }
