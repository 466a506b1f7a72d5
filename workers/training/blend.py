"""Fit the blend: learn on the older windows, forecast the held-out ones, then learn from all."""

import numpy as np

from app.arrays import Floats, Ints
from app.correction.blend.evidence import gather
from app.correction.blend.method import Blend
from app.correction.quantiles import crps
from app.correction.race import mean_where
from app.correction.windows import Library
from workers.training.batches import at_most, batches, correct_in_batches, join
from workers.training.blend_learner import Learner
from workers.training.blend_table import Table, tabulate
from workers.training.examples import Examples, Progress, Split, Trained
from workers.training.race import cut_older

FEWEST_TO_FIT, FEWEST_TO_CHECK = 40, 4
MOST_CELLS = 640_000
MOST_UPDATES, FEWEST_UPDATES = 3000, 600
CHECKS, PATIENCE = 15, 4
LAST_PASS = 0.4
CHECKED = 0.15
UNSCALED = 0.4


def train_blend(
    examples: Examples, split: Split, library: Library, progress: Progress
) -> Trained | None:
    if len(split.fit) < FEWEST_TO_FIT:
        return None
    random = np.random.default_rng(0)
    places = min(examples.queries.frame.horizon, max(MOST_CELLS // len(examples), 8))
    pieces = []
    for batch in batches(np.arange(len(examples))):
        chosen = examples.take(batch)
        pieces.append(tabulate(chosen, gather(chosen.queries, library), places, random))
        progress(0.2 * batch[-1] / len(examples))
    table = join(pieces)
    del pieces
    fitted = fit_table(examples, split, table, lambda share: progress(0.2 + 0.75 * share))
    if fitted is None:
        return None
    held_out = correct_in_batches(fitted[0], examples.queries, split.held_out, library)
    progress(1.0)
    return Trained(fitted[1], held_out)


def fit_table(
    examples: Examples, split: Split, table: Table, progress: Progress
) -> tuple[Blend, Blend] | None:
    """The blend before and after it has seen the newest windows."""
    parts = cut_older(examples.queries, split, (1 - CHECKED,))
    fit, check = (rows[table.unit[rows] > 0] for rows in parts)
    older = np.concatenate([fit, check])
    if len(fit) < FEWEST_TO_FIT or len(check) < FEWEST_TO_CHECK:
        return None
    importance = weigh_windows(examples, table, older)
    learner = Learner(table)
    updates = int(np.clip(len(fit), FEWEST_UPDATES, MOST_UPDATES)) // CHECKS
    check = at_most(check, 1500)
    least, best, kept = learner.loss(check, importance), 0, learner.snapshot()
    for done in range(1, CHECKS + 1):
        learner.learn(fit, importance, updates, 1 - 0.7 * done / CHECKS)
        progress(done / CHECKS / (1 + LAST_PASS))
        if (loss := learner.loss(check, importance)) < least:
            least, best, kept = loss, done, learner.snapshot()
        elif done - best >= PATIENCE:
            break
    learner.restore(kept)
    rows = np.flatnonzero(table.unit > 0)
    importance = weigh_windows(examples, table, rows)
    for done in range(best):
        learner.learn(rows, importance, int(LAST_PASS * updates), 0.5 * (1 - done / best))
        progress((1 + LAST_PASS * done / best) / (1 + LAST_PASS))
    return Blend(kept), Blend(learner.snapshot())


def weigh_windows(examples: Examples, table: Table, rows: Ints) -> Floats:
    """What an error of one unit costs in each of `rows`: partly as it is, partly as a share of
    its series' deviation, so that neither the large series nor the small ones are neglected."""
    series, truth = examples.queries.series[rows], examples.truth[rows]
    unit = table.unit[rows]
    scaled = np.empty(len(rows))
    for key in np.unique(series):
        own = series == key
        scaled[own] = unit[own] / max(np.nanstd(truth[own]), np.median(unit[own]) / 2)
    frozen = mean_where(crps(examples.queries.frozen[rows], truth), ~np.isnan(truth), axis=1)
    frozen = frozen / unit + 1e-6
    importance = np.zeros(len(examples))
    importance[rows] = UNSCALED * unit / np.mean(unit * frozen)
    importance[rows] += (1 - UNSCALED) * scaled / np.mean(scaled * frozen)
    return importance
