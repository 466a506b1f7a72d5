"""Calibrate the chance of crossing a threshold at any time up to a step."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from app.arrays import Floats, Ints
from app.correction.crossing import (
    DEFAULT_WEIGHTS,
    MOST_NOVELTY,
    Crossing,
    at_any_time,
    describe,
    novelty,
)
from app.correction.quantiles import MEDIAN
from workers.training.batches import at_most

# Of (window, threshold) cases times steps, for the drawn thresholds and again for the given ones.
MOST_CELLS = 200_000
DRAWS_A_WINDOW = 4
# With fewer windows, ten weights would mostly learn noise.
FEWEST_TO_FIT = 200
# The pull toward the prior weights, in windows' worth of log loss.
SHRINKAGE = 0.5
# Chances are kept this far from 0 and 1 in the loss, so one freak outcome cannot rule it.
MARGIN = 1e-3


def train_crossing(
    *, quantiles: Floats, truth: Floats, last: Floats, thresholds: Sequence[float]
) -> Crossing:
    """Fit on forecasts [window, LEVELS, step] made before their `truth` [window, step] was seen."""
    if np.count_nonzero(~np.isnan(truth).all(axis=1)) < FEWEST_TO_FIT:
        return Crossing()
    below, above = (
        fit_weights(quantiles, truth, last, thresholds, below=side, prior=DEFAULT_WEIGHTS)
        for side in (True, False)
    )
    return Crossing(below=below, above=above)


def fit_weights(
    quantiles: Floats,
    truth: Floats,
    last: Floats,
    given: Sequence[float],
    *,
    below: bool,
    prior: tuple[float, ...],
) -> tuple[float, ...]:
    """One direction's weights, by log loss with a pull toward `prior`."""
    windows, thresholds = _cases(quantiles, given, below)
    steps = describe(quantiles[windows], last=last[windows], thresholds=thresholds, below=below)
    truth = truth[windows]
    beyond = truth < thresholds[:, None] if below else truth > thresholds[:, None]
    crossed = np.logical_or.accumulate(beyond, axis=1)

    # A gap may hide a crossing, so a step counts only if most steps up to it were observed.
    lead = np.arange(1, truth.shape[1] + 1)
    counts = (~np.isnan(truth)).cumsum(axis=1) >= 0.8 * lead
    # Alerts look a short way ahead, so early steps weigh more. A window weighs 1 in all.
    weight = counts * lead**-0.5 / (lead**-0.5).sum() * len(np.unique(windows)) / len(windows)
    start = np.array(prior)

    def loss(weights: Floats) -> tuple[float, Floats]:
        share = novelty(steps.features, weights)
        chance = at_any_time(steps.chance, steps.hazard * share)
        likelihood = np.where(crossed, chance, 1 - chance) + MARGIN
        by_total_hazard = weight * np.where(crossed, -1, 1) * (1 - chance) / likelihood
        by_hazard = by_total_hazard[:, ::-1].cumsum(axis=1)[:, ::-1]
        by_logit = by_hazard * steps.hazard * share * (1 - share / MOST_NOVELTY)
        gradient = np.tensordot(by_logit, steps.features)
        pull = weights - start
        value = SHRINKAGE * pull @ pull - (weight * np.log(likelihood)).sum()
        return value, gradient + 2 * SHRINKAGE * pull

    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40})
    return tuple(fitted.x.tolist())


def _cases(quantiles: Floats, given: Sequence[float], below: bool) -> tuple[Ints, Floats]:
    """Windows paired with thresholds: the given ones in reach, and ones drawn from the forecast.

    Outcomes play no part in the choice, which would bias the chances.
    """
    size, _, horizon = quantiles.shape
    most = MOST_CELLS // horizon
    random = np.random.default_rng(0)
    drawn_for = at_most(np.repeat(np.arange(size), DRAWS_A_WINDOW), most)
    step = (horizon ** random.random(len(drawn_for))).astype(np.int64) - 1
    median, edge = (quantiles[drawn_for, level, step] for level in (MEDIAN, 0 if below else -1))
    drawn = median + (edge - median) * random.uniform(-0.2, 1.5, len(drawn_for))

    values = np.array(given, np.float64)
    lowest, highest = quantiles[:, 0].min(axis=1)[:, None], quantiles[:, -1].max(axis=1)[:, None]
    given_for, which = np.nonzero((lowest <= values) & (values <= highest))
    chosen = at_most(np.arange(len(which)), most)
    return np.r_[drawn_for, given_for[chosen]], np.r_[drawn, values[which[chosen]]]
