"""A backtest's scores, as JSON."""

from importlib.metadata import version
from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction import glucose, scoring
from app.service import cards, scores
from app.timeline import rfc3339
from workers.backtest.comparisons import compared, comparisons, coverage_interval
from workers.backtest.outcome import YOURS, Backtest
from workers.backtest.rival import Rival
from workers.backtest.verdict import cautions, verdict


def marks_by_method(result: Backtest) -> dict[str, scoring.Marks]:
    marks = {name: scoring.mark(result.quantiles(name), result.truth) for name in result.forecasts}
    return marks | {
        name: scoring.mark_point(point, result.truth) for name, point in result.baselines.items()
    }


def scaled_losses(result: Backtest, marks: scoring.Marks) -> Floats:
    """Each window's CRPS in its series' standard deviations; NaN for a constant series."""
    return result.scaled(marks.crps)


def summarise(result: Backtest) -> dict[str, Any]:
    """It names no series, since a job's result belongs to no collection."""
    compared_with = comparisons(result)
    summary = {
        "version": version("aftercast"),
        "verdict": verdict(result, compared_with),
        "settings": result.spec.model_dump(mode="json"),
        "auto": result.choice,
        "series": len(set(result.series)),
        "windows": len(result.series),
        "first_start": rfc3339(int(result.starts.min())),
        "last_start": rfc3339(int(result.starts.max())),
        "comparisons": compared_with,
        "methods": _methods(result),
        "against": result.rival and _against(result.rival, result.truth),
        "glucose": _glucose(result),
    }
    return summary | {"notes": cautions(result, summary) + result.notes}


def _methods(result: Backtest) -> dict[str, dict[str, Any]]:
    """`gain` is in scaled CRPS, over frozen."""
    marked = marks_by_method(result)
    frozen = scaled_losses(result, marked["frozen"])
    methods: dict[str, dict[str, Any]] = {}
    for name, marks in marked.items():
        found = compared(result, losses=scaled_losses(result, marks), reference=frozen)
        own = methods[name] = dict(scoring.summarise(marks), scaled_crps=found["loss"])
        own |= {key: found[key] for key in ("gain", "gain_interval")}
        if marks.miss is not None:
            for band, edge in scoring.BAND_EDGES.items():
                own[f"{band}_interval"] = coverage_interval(result, marks.miss, edge)
            own["corrected"] = float(
                np.mean([f.method != "frozen" for f in result.forecasts[name]])
            )
    return methods


def _against(rival: Rival, truth: Floats) -> dict[str, Any]:
    errors = scoring.summarise(scoring.mark_point(rival.point, truth))
    return {
        "column": rival.column,
        "levels": list(rival.quantiles),
        "left_out": rival.left_out,
        **{loss: errors[loss] for loss in ("mse", "mae")},
        **{f"coverage{100 * band:g}": held for band, held in rival.coverage(truth).items()},
    }


def _glucose(result: Backtest) -> dict[str, Any] | None:
    if not result.spec.unit:
        return None
    served = zip(result.forecasts["auto"], result.truth, strict=True)
    scorecards = cards.Cards.unpack([cards.score(*pair, result.spec) for pair in served])
    safety = scores.glucose_safety(scorecards, result.spec)
    if safety and result.rival:
        to_mg_dl = result.spec.to_mg_dl
        theirs = glucose.safety(
            truth=scorecards["truth"].astype(np.float64) * to_mg_dl,
            forecasts={YOURS: result.rival.point * to_mg_dl},
            last=result.baselines["persistence"][:, 0] * to_mg_dl,
            low_chances={},
            step=result.spec.step,
        )
        for minutes, sides in safety["leads"].items():
            sides[YOURS] = theirs["leads"][minutes][YOURS]
    return safety
