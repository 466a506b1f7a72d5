"""Fit the blend: learn on the older windows, forecast the held-out ones, then learn from all."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from app.arrays import Floats, Ints
from app.correction.blend.evidence import Evidence, gather
from app.correction.blend.method import Blend, Proposal, propose
from app.correction.windows import Library, Queries
from workers.selection import Trial
from workers.training.batches import at_most, batches, join
from workers.training.blend_calibration import with_fitted_bands, with_proven_trust
from workers.training.blend_learner import learn, mean_loss
from workers.training.blend_table import tabulate_all, weigh_windows
from workers.training.blend_upsets import with_upsets
from workers.training.examples import (
    Examples,
    Progress,
    Split,
    Trained,
    are_over_before,
    cut_older,
    separate_horizons,
)

Gather = Callable[[Queries], Evidence]
Weights = dict[str, Floats]

PRIOR = Path(__file__).with_name("blend_prior.safetensors")
FEWEST_TO_FIT, FEWEST_TO_CHECK = 40, 4
CHECKED = 0.15  # the newest share of the older windows, which decides how much training to keep
MOST_TO_CHECK = 2000
MOST_CELLS = 640_000  # steps kept for training: about 270 MB
RATE = 1.5e-3
# Upset windows have large errors. At full weight they teach that real bursts last too.
UPSET_WEIGHT = 0.3
# Overlapping windows teach the same lesson, so updates go by the separate horizons that they span.
UPDATES_A_HORIZON, FEWEST_UPDATES, MOST_UPDATES = 0.7, 60, 1800
# How much of the way from the prior to the trained weights is kept. A network soon knows a
# collection's rare events by heart, and going only part of the way forgets those first.
SHARES = (0.3, 0.5, 0.7, 0.85, 1.0)
# The last training has more to learn from than the one that is checked, so near ties keep more.
NEAR_TIE = 0.002


@cache
def prior() -> Weights:
    """The network as trained on simulated series, by `workers.prior`."""
    return safetensors.numpy.load_file(PRIOR)


def train_blend(
    examples: Examples, split: Split, library: Library, progress: Progress, find: Gather = gather
) -> Trained | None:
    fit, check = cut_older(examples.queries, split, (1 - CHECKED,))
    if len(fit) < FEWEST_TO_FIT:
        return None

    horizon = examples.queries.frame.horizon
    places = min(horizon, max(MOST_CELLS // len(examples), 8))
    spoiled, upset = with_upsets(examples)
    table = tabulate_all(spoiled, find, places, lambda done: progress(0.25 * done))
    usable = np.flatnonzero(table.unit > 0)
    fit, check = np.intersect1d(fit, usable), np.intersect1d(check, usable)
    if len(fit) < FEWEST_TO_FIT or len(check) < FEWEST_TO_CHECK:
        return None

    def importance_of(rows: Ints) -> Floats:
        importance = weigh_windows(examples, table, rows)
        importance[upset] *= UPSET_WEIGHT
        return importance

    def trained_on(rows: Ints, begun: float) -> Weights:
        updates = UPDATES_A_HORIZON * separate_horizons(examples.queries.take(rows))
        return learn(
            table,
            importance_of(rows),
            prior(),
            updates=int(np.clip(updates, FEWEST_UPDATES, MOST_UPDATES)),
            rate=RATE,
            dropout=1,
            progress=lambda done: progress(begun + 0.35 * done),
        )

    def settle(rows: Ints) -> tuple[float, Blend]:
        """The share to keep of the first training, and the blend calibrated with it."""
        importance = importance_of(np.union1d(fit, rows))
        rows = _few_enough(rows, horizon)
        # Large series have the rare events that get learned by heart, so raw errors count too.
        with_raw = (importance + table.unit / table.unit[rows].mean()) / 2
        losses = np.array([mean_loss(table, with_raw, part_way(first, s), rows) for s in SHARES])
        share = SHARES[np.flatnonzero(losses <= (1 + NEAR_TIE) * losses.min())[-1]]
        return share, _calibrated(part_way(first, share), examples.take(rows), find)

    first = trained_on(clear_of(examples.queries, fit, check), 0.25)
    _, on_trial = settle(check)
    newest = examples.queries.take(split.held_out)
    held_out = on_trial.weigh(newest, propose_all(on_trial.weights, newest, find))
    share, settled = settle(np.setdiff1d(usable, fit))
    weights = part_way(trained_on(usable, 0.65), share)
    progress(1.0)
    return Trained(replace(settled, weights=weights), held_out)


def try_prior(examples: Examples) -> Trained:
    """The prior has seen no window, so all are held out. Only its trust and bands are fitted."""
    queries = examples.queries
    rows = _few_enough(np.arange(len(examples)), queries.frame.horizon)
    fitted = _calibrated(prior(), examples.take(rows), gather)
    untrained = Blend(prior(), fitted.trust)
    return Trained(fitted, untrained.weigh(queries, propose_all(prior(), queries, gather)))


def _few_enough(rows: Ints, horizon: int) -> Ints:
    return at_most(rows, max(MOST_TO_CHECK * 64 // max(horizon, 64), 1))


def _calibrated(weights: Weights, unseen: Examples, find: Gather) -> Blend:
    trial, proposal = Trial(unseen), propose_all(weights, unseen.queries, find)
    return with_fitted_bands(with_proven_trust(Blend(weights), trial, proposal), trial, proposal)


def part_way(trained: Weights, share: float) -> Weights:
    return {name: start + share * (trained[name] - start) for name, start in prior().items()}


def propose_all(weights: Weights, queries: Queries, find: Gather) -> Proposal:
    parts = map(queries.take, batches(np.arange(len(queries))))
    return join([propose(weights, part, find(part)) for part in parts])


def clear_of(queries: Queries, fit: Ints, check: Ints) -> Ints:
    """The `fit` windows whose futures end before their series' `check` windows begin.

    Where that leaves too few, learning something matters more than a strict check.
    """
    clear = fit[are_over_before(queries, fit, check)]
    return clear if len(clear) >= max(FEWEST_TO_FIT, len(fit) // 2) else fit
