"""A backtest's scores, as JSON."""

from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction import scoring
from app.service import cards, scores
from workers.backtest.intervals import gain_interval, groups_of
from workers.backtest.replay import Backtest


def marks_by_method(result: Backtest) -> dict[str, scoring.Marks]:
    marks = {
        method: scoring.mark(np.array([forecast.served for forecast in forecasts]), result.truth)
        for method, forecasts in result.forecasts.items()
    }
    return marks | {
        name: scoring.mark_point(point, result.truth) for name, point in result.baselines.items()
    }


def scaled_losses(result: Backtest, marks: scoring.Marks) -> Floats:
    """Each window's CRPS in its series' standard deviations; NaN for a constant series."""
    return scoring.observed_mean(marks.crps) / np.where(result.scales > 0, result.scales, np.nan)


def summarise(result: Backtest) -> dict[str, Any]:
    """`gain` is in scaled CRPS, over frozen."""
    marked = marks_by_method(result)
    frozen = scaled_losses(result, marked["frozen"])
    span = result.spec.horizon * result.spec.step
    groups = groups_of(result.series, result.starts, span=span)
    methods: dict[str, dict[str, Any]] = {}
    for name, marks in marked.items():
        losses = scaled_losses(result, marks)
        scaled, reference = scores.as_list(scoring.observed_mean(np.stack([losses, frozen])))
        own = methods[name] = dict(scoring.summarise(marks), scaled_crps=scaled)
        own["gain"] = scores.gain(scaled, reference)
        methods[name]["gain_interval"] = gain_interval(
            losses=losses, reference=frozen, groups=groups
        )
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
