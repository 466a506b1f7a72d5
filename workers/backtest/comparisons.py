"""`auto` beside each thing that it could replace, on the same readings."""

from typing import Any

import numpy as np

from app.arrays import Floats
from app.correction.intervals import gain_interval, groups_of
from app.correction.quantiles import DECILES, at_levels, pinball
from app.correction.scoring import observed_mean
from app.service import scores
from workers.backtest.outcome import YOURS, Backtest

Losses = dict[str, Floats]  # by kind, each [window], in the series' standard deviations
Interval = tuple[float, float] | None


def paired_losses(result: Backtest, other: str) -> tuple[Losses, Losses]:
    """`auto`'s and the other's. The first kind is the fairest, and decides.

    Quantiles are compared only at levels that the other has: on the CRPS of a point forecast,
    any band wins by default.
    """
    served, point = result.quantiles("auto"), result.points[other]
    theirs: dict[float, Floats] = {}
    if other in result.forecasts:
        rows = at_levels(result.quantiles(other), DECILES)
        theirs = dict(zip(DECILES, rows.swapaxes(0, 1), strict=True))
    elif other == YOURS and result.rival and result.rival.quantiles:
        theirs = {0.5: point} | result.rival.quantiles
    own, others = _point_losses(result, result.points["auto"]), _point_losses(result, point)
    if not theirs:
        return own, others
    levels, kind = list(theirs), "crps" if set(theirs) == set(DECILES) else "quantile"
    own_loss, other_loss = (
        {kind: result.scaled(2 * pinball(quantiles, result.truth, levels).mean(axis=1))}
        for quantiles in (at_levels(served, levels), np.stack(list(theirs.values()), axis=1))
    )
    return own_loss | own, other_loss | others


def deciding_losses(result: Backtest) -> tuple[Floats, Floats]:
    """By window: those of `auto`, and of the forecast that the verdict is about."""
    own, other = paired_losses(result, result.reference)
    return next(iter(own.values())), next(iter(other.values()))


def _point_losses(result: Backtest, point: Floats) -> Losses:
    error = point - result.truth
    return {"mae": result.scaled(np.abs(error)), "mse": result.scaled(error**2, power=2)}


def compared(result: Backtest, *, losses: Floats, reference: Floats) -> dict[str, Any]:
    own, other = scores.as_list(observed_mean(np.stack([losses, reference])))
    return {
        "loss": own,
        "other_loss": other,
        "gain": scores.gain(own, other),
        "gain_interval": _interval(result, losses=losses, reference=reference),
    }


def coverage_interval(result: Backtest, miss: Floats, edge: float) -> Interval:
    """A band's coverage is the share of the readings that it saves from being missed."""
    missed, observed = (np.sum(cells, axis=1) for cells in (miss > edge, ~np.isnan(miss)))
    return _interval(result, losses=1.0 * missed, reference=1.0 * observed)


def _interval(result: Backtest, *, losses: Floats, reference: Floats) -> Interval:
    # Windows overlap across the edge of a stretch, so longer stretches are used where they fit.
    for horizons in (2, 1):
        span = horizons * result.spec.horizon * result.spec.step
        groups = groups_of(result.series, result.starts, span=span)
        if interval := gain_interval(losses=losses, reference=reference, groups=groups):
            break
    return interval


def comparisons(result: Backtest) -> dict[str, dict[str, dict[str, Any]]]:
    """By the other forecast, then by the kind of loss. The verdict's own comes first."""
    found = {}
    for name in dict.fromkeys([result.reference, "frozen", *result.baselines]):
        own, other = paired_losses(result, name)
        found[name] = {
            kind: compared(result, losses=own[kind], reference=other[kind]) for kind in own
        }
    return found
