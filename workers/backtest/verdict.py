"""The answer in one sentence, and what a reader should know before acting on it."""

from typing import Any

import numpy as np

from workers.backtest.advice import is_too_short, why_frozen
from workers.backtest.outcome import YOURS, Backtest

Comparisons = dict[str, dict[str, dict[str, Any]]]

OTHERS = {
    YOURS: "your forecaster",
    "frozen": "the frozen model",
    "persistence": "repeating the last reading",
    "seasonal naive": "repeating the last day or week",
}
LOSSES = {"crps": "CRPS", "quantile": "quantile loss", "mae": "MAE", "mse": "MSE"}
# Gains beyond this are more often a slip in the comparison than a better forecast.
SUSPECT_GAIN = 0.9
BAND_SHORTFALL = 0.1
# An interval needs origins in four separate horizons, and the last one needs its outcome.
HORIZONS_TO_TEST = 6


def _answer(comparison: dict[str, Any]) -> str:
    low, high = comparison["gain_interval"] or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else "unclear"


def verdict(result: Backtest, comparisons: Comparisons) -> dict[str, str]:
    """`answer` is better, worse, unclear or unchanged."""
    kind, deciding = next(iter(comparisons[result.reference].items()))
    other, gain = OTHERS[result.reference], deciding["gain"]
    answer = _answer(deciding)
    if not result.rival and result.choice == "frozen":
        answer = "unchanged"
        is_early = is_too_short(result.fitted) and not result.is_constant
        sentence = (
            f"{'Cannot tell yet' if is_early else 'No gain here'}: "
            f"{why_frozen(result.fitted, is_constant=result.is_constant)}, "
            "so Aftercast left the frozen model's forecasts unchanged"
        )
    elif gain is None:
        cause = "the series never change" if deciding["loss"] is None else f"{other} made no error"
        sentence = f"Cannot tell: there is no gain to measure, because {cause}"
    else:
        opening = {"better": "Yes", "worse": "No", "unclear": "Cannot tell yet"}[answer]
        sentence = (
            f"{opening}: Aftercast's error ({LOSSES[kind]}) was {abs(gain):.1%} "
            f"{'lower' if gain >= 0 else 'higher'} than that of {other}"
            f"{_how_sure(deciding, answer)}"
        )
    rivals = [name for name in result.baselines if _answer(comparisons[name]["mae"]) == "worse"]
    if rivals:
        sentence += f"; {OTHERS[rivals[0]]} had a clearly lower MAE than Aftercast"
    return {"answer": answer, "against": result.reference, "loss": kind, "sentence": f"{sentence}."}


def _how_sure(deciding: dict[str, Any], answer: str) -> str:
    if deciding["gain_interval"] is None:
        return ", but the test is too short to rule out chance"
    low, high = deciding["gain_interval"]
    if answer == "unclear":
        return f", which could be chance (95% interval {-low:.1%} higher to {high:.1%} lower)"
    near, far = sorted([abs(low), abs(high)])
    return f" (95% interval {near:.1%} to {far:.1%})"


def _longer_test(result: Backtest) -> str:
    if result.rival:
        return "Give more cutoffs or more series."
    starts = result.starts[np.array(result.series, object) == result.series[0]]
    horizon = (int(np.ptp(starts)) // result.spec.step + result.spec.horizon) // HORIZONS_TO_TEST
    shorter = f", or try --horizon {horizon}" if 0 < horizon < result.spec.horizon else ""
    return f"Give an earlier --test-start or more series{shorter}."


def cautions(result: Backtest, summary: dict[str, Any]) -> list[str]:
    (_, deciding), *others = summary["comparisons"][result.reference].items()
    notes = []
    if deciding["gain_interval"] is None and deciding["gain"] is not None:
        notes.append(
            "There are no intervals, because the test spans too few separate horizons. "
            + _longer_test(result)
        )
    if _answer(deciding) == "better":
        notes += [
            f"By {LOSSES[kind]}, {OTHERS[result.reference]} was clearly better."
            for kind, comparison in others
            if _answer(comparison) == "worse"
        ]
    if result.rival and result.choice == "frozen":
        why = why_frozen(result.fitted, is_constant=result.is_constant)
        notes.append(f"Aftercast's forecasts are frozen ones: {why}.")
    if result.rival and (left_out := result.rival.left_out):
        commonest = max(left_out, key=left_out.__getitem__)
        notes.append(
            f"{sum(left_out.values()):,} of your rows were left out, most often because the row "
            f"{commonest}."
        )
    if result.rival and (deciding["gain"] or 0) > SUSPECT_GAIN:
        notes.append("So large a gain is suspect: check that your forecasts are in the same unit.")
    covered = summary["methods"]["auto"]["coverage80"]
    if covered < 0.8 - BAND_SHORTFALL:
        notes.append(
            f"Aftercast's 80% band was too narrow here: it held {covered:.0%} of readings."
        )
    lows = summary["glucose"] and summary["glucose"]["lows"]
    if lows and (count := lows["all"]["served"]["lows"]):
        served, frozen = (lows["all"][side]["recall"] for side in ("served", "frozen"))
        if served < frozen:
            notes.append(
                f"Aftercast warned in {served:.0%} of the {count:,} windows with a low, and the "
                f"frozen model in {frozen:.0%}."
            )
    elif lows:
        notes.append("The test has no glucose low, so it says nothing about warning of one.")
    return notes
