"""Fit the blend: learn on the older windows, forecast the held-out ones, then learn from all."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.arrays import Floats, Ints
from app.correction.blend.evidence import Evidence, gather
from app.correction.blend.method import Blend
from app.correction.windows import Library, Queries
from workers.training.batches import at_most, batches, join
from workers.training.blend_calibration import calibrate
from workers.training.blend_learner import Learner
from workers.training.blend_table import Table, tabulate
from workers.training.examples import Examples, Progress, Split, Trained
from workers.training.race import cut_older

Gather = Callable[[Queries, Library], Evidence]

FEWEST_TO_FIT, FEWEST_TO_CHECK = 40, 4
CHECKED = 0.15  # the newest share of the older windows, which decides when to stop
MOST_TO_CHECK = 2000
MOST_CELLS = 640_000  # steps kept for training: about 230 MB
# The updates after which the loss is checked. Small collections stop within the first few.
CHECKS = (15, 30, 50, 80, 120, 180, 260, 360, 500, 700, 950, 1250, 1600)
PATIENCE = 3
# The check is noisy and the last pass has more to learn from, so near ties go to longer training.
TOLERANCE = 0.003
# The last fit has more windows and slows to a stop, so it takes this many times the updates.
LAST_PASS, LAST_STAGES = 3, 10
FEWEST_UPDATES, MOST_UPDATES = 240, 3500
TEMPER = 0.9


def train_blend(
    examples: Examples, split: Split, library: Library, progress: Progress, gather: Gather = gather
) -> Trained | None:
    fit, check = cut_older(examples.queries, split, (1 - CHECKED,))
    if len(fit) < FEWEST_TO_FIT:
        return None
    random = np.random.default_rng(0)
    places = min(examples.queries.frame.horizon, max(MOST_CELLS // len(examples), 8))
    pieces = []
    for batch in batches(np.arange(len(examples))):
        chosen = examples.take(batch)
        pieces.append(tabulate(chosen, gather(chosen.queries, library), places, random))
        progress(0.25 * float(batch[-1]) / len(examples))
    table = join(pieces)
    del pieces
    usable = np.flatnonzero(table.unit > 0)
    fit, check = np.intersect1d(fit, usable), np.intersect1d(check, usable)
    if len(fit) < FEWEST_TO_FIT or len(check) < FEWEST_TO_CHECK:
        return None

    def calibrated(rows: Ints, importance: Floats) -> Blend:
        rows = at_most(rows, max(MOST_TO_CHECK * 64 // max(examples.queries.frame.horizon, 64), 1))
        evidence = join([gather(examples.queries.take(part), library) for part in batches(rows)])
        return calibrate(Blend(learner.snapshot()), examples.take(rows), evidence, importance[rows])

    learner = Learner(table, random)
    importance = weigh_windows(examples, table, np.union1d(fit, check))
    apart = clear_of(examples.queries, fit, check)
    updates = learn_until_worse(
        learner, apart, check, importance, lambda share: progress(0.25 + 0.2 * share)
    )
    earlier = calibrated(check, importance)
    parts = map(examples.queries.take, batches(split.held_out))
    held_out = join([earlier.weigh(queries, gather(queries, library)) for queries in parts])

    importance = weigh_windows(examples, table, usable)
    settled = calibrated(np.setdiff1d(usable, fit), importance)
    # Starting afresh did better than going on from weights that already knew the older windows.
    learner, updates = Learner(table, random), min(LAST_PASS * updates, most_updates(usable))
    for stage in range(LAST_STAGES):
        progress(0.5 + 0.5 * stage / LAST_STAGES)
        learner.learn(usable, importance, -(-updates // LAST_STAGES), 1 - stage / LAST_STAGES)
    progress(1.0)
    return Trained(replace(settled, weights=learner.snapshot()), held_out)


def learn_until_worse(
    learner: Learner, fit: Ints, check: Ints, importance: Floats, progress: Progress
) -> int:
    """Leave the learner with the last weights that did well on `check`; return their updates."""
    check = at_most(check, MOST_TO_CHECK)
    least, best, kept = np.inf, 0, learner.snapshot()
    for index, (before, done) in enumerate(zip((0, *CHECKS), CHECKS, strict=False)):
        learner.learn(fit, importance, done - before, 1 - 0.6 * before / CHECKS[-1])
        progress(done / CHECKS[-1])
        loss = learner.loss(check, importance)
        least = min(least, loss)
        if loss <= least * (1 + TOLERANCE):
            best, kept = index, learner.snapshot()
        if index - best >= PATIENCE or done >= most_updates(fit) // 2:
            break
    learner.restore(kept)
    return CHECKS[best]


def most_updates(rows: Ints) -> int:
    """A few windows are soon known by heart, and a fit of them should be quick."""
    return min(max(len(rows) // 4, FEWEST_UPDATES), MOST_UPDATES)


def clear_of(queries: Queries, fit: Ints, check: Ints) -> Ints:
    """The `fit` windows whose futures end before their series' `check` windows begin.

    Where that leaves too few, learning something matters more than a strict check.
    """
    _, member = np.unique(queries.series, return_inverse=True)
    begins = np.full(member.max() + 1, np.inf)
    np.minimum.at(begins, member[check], queries.origins[check])
    ends = queries.origins[fit] + queries.frame.horizon * queries.frame.step
    clear = fit[ends <= begins[member[fit]]]
    return clear if len(clear) >= max(FEWEST_TO_FIT, len(fit) // 2) else fit


def weigh_windows(examples: Examples, table: Table, rows: Ints) -> Floats:
    """What an error of one unit costs in each of `rows`, as a share of its series' deviation."""
    series, truth = examples.queries.series[rows], examples.truth[rows]
    unit = table.unit[rows]
    scaled = np.empty(len(rows))
    order = np.argsort(series)
    for own in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
        scaled[own] = unit[own] / max(np.nanstd(truth[own]), np.median(unit[own]) / 2)
    importance = np.zeros(len(examples))
    # Untempered, a few large bursts would be most of the loss, and be learned by heart.
    importance[rows] = scaled**TEMPER / np.mean(scaled**TEMPER)
    return importance
