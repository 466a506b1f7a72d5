"""Fit RACE's gate: fit, choose the tree count, refit with balanced weights, set the threshold."""

from dataclasses import dataclass

import numpy as np
import xgboost

from app.arrays import Floats, Ints
from app.correction.gate import Race
from app.correction.gate_features import gate_features
from app.correction.quantiles import MEDIAN
from app.correction.race import Evidence, gather, mean_where, shifted
from app.correction.windows import Library
from workers.training.batches import at_most, batches, correct_in_batches, join
from workers.training.examples import Examples, Progress, Split, Trained, cut_older

SETTINGS = {
    "objective": "binary:logistic",
    "eval_metric": "aucpr",
    "max_depth": 4,
    "eta": 0.05,
    "min_child_weight": 5,
    "subsample": 0.8,
    "colsample_bytree": 0.8,
    "max_bin": 64,
    "nthread": 1,
    "seed": 0,
}
MOST_TREES, PATIENCE = 400, 40
PART_ENDS = (7 / 9, 8 / 9)  # of fit and select, in the paper's proportions
FEWEST_TO_FIT, FEWEST_TO_CHECK = 100, 20
MOST_TO_FIT, MOST_TO_CHECK = 8000, 2000
THRESHOLD_QUANTILES = np.linspace(0, 1, 41)[:-1]
NEVER = 2.0  # above any score


@dataclass(frozen=True)
class Labelled:
    features: Floats  # [window, 30]
    utility: Floats  # [window]: how much the proposal lowers the window's mean squared error
    series: Ints  # [window]


def train_race(
    examples: Examples, split: Split, library: Library, progress: Progress
) -> Trained | None:
    sizes = (MOST_TO_FIT, MOST_TO_CHECK, MOST_TO_CHECK)
    parts = list(map(at_most, cut_older(examples.queries, split, PART_ENDS), sizes, strict=True))
    if not _are_enough(*map(len, parts)):
        return None
    total, done = sum(map(len, parts)) + len(split.held_out), 0
    labelled = []
    for rows in parts:
        pieces = []
        for batch in batches(rows):
            chosen = examples.take(batch)
            pieces.append(label(chosen, gather(chosen.queries, library)))
            done += len(batch)
            progress(done / total)
        labelled.append(join(pieces))
    race = fit_gate(*labelled)
    if race is None:
        return None
    held_out = correct_in_batches(race, examples.queries, split.held_out, library)
    progress(1.0)
    return Trained(race, held_out)


def label(examples: Examples, evidence: Evidence) -> Labelled:
    """Features and utility of the windows that have both a proposal and an outcome."""
    queries, observed = examples.queries, ~np.isnan(examples.truth)
    proposed = np.asarray(evidence.kept.any(axis=1))
    before = (examples.truth - queries.frozen[:, MEDIAN]) ** 2
    after = (examples.truth - shifted(queries, evidence.shift, proposed)[:, MEDIAN]) ** 2
    rows = proposed & observed.any(axis=1)
    utility = mean_where(before - after, observed, axis=1)
    return Labelled(gate_features(queries, evidence)[rows], utility[rows], queries.series[rows])


def fit_gate(fit: Labelled, select: Labelled, calibrate: Labelled) -> Race | None:
    if not _are_enough(len(fit.utility), len(select.utility), len(calibrate.utility)):
        return None
    trees = MOST_TREES // 4
    # PR-AUC needs both kinds of window.
    if 0 < (select.utility > 0).sum() < len(select.utility):
        first = xgboost.train(
            SETTINGS,
            _matrix(fit),
            MOST_TREES,
            evals=[(_matrix(select), "select")],
            early_stopping_rounds=PATIENCE,
            verbose_eval=False,
        )
        trees = first.best_iteration + 1
    both = join([fit, select])
    booster = xgboost.train(SETTINGS, _matrix(both, balanced_weights(both.series)), trees)
    scores = booster.inplace_predict(calibrate.features)
    return Race(bytes(booster.save_raw("ubj")), best_threshold(scores, calibrate.utility))


def balanced_weights(series: Ints) -> Floats:
    """Every series weighs the same, shared equally among its windows. The mean weight is 1."""
    _, member, counts = np.unique(series, return_inverse=True, return_counts=True)
    return len(series) / len(counts) / counts[member]


def best_threshold(scores: Floats, utility: Floats) -> float:
    """The quantile of the scores above which the accepted proposals gain most in all."""
    candidates = np.quantile(scores, THRESHOLD_QUANTILES, method="lower").astype(np.float64)
    candidates[0] = 0.0
    gains = (scores >= candidates[:, None]) @ utility
    return float(candidates[gains.argmax()]) if gains.max() > 0 else NEVER


def _are_enough(fit: int, select: int, calibrate: int) -> bool:
    return fit >= FEWEST_TO_FIT and min(select, calibrate) >= FEWEST_TO_CHECK


def _matrix(labelled: Labelled, weights: Floats | None = None) -> xgboost.DMatrix:
    return xgboost.DMatrix(labelled.features, labelled.utility > 0, weight=weights, nthread=1)
