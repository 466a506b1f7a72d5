"""Fit SPM's projection and gates. The backbone and the symbolic index have nothing to learn."""

from dataclasses import dataclass

import numpy as np
import torch

from app.correction.quantiles import MEDIAN
from app.correction.spm import Spm, look_up, project
from app.correction.windows import Library
from workers.training.batches import at_most, correct_in_batches
from workers.training.examples import Examples, Progress, Split, Trained

WIDTH = 64
FEWEST_TO_FIT, FEWEST_TO_CHECK = 50, 10
MOST_TO_FIT, MOST_TO_CHECK = 8000, 2500
ROUNDS, STEPS_A_ROUND, PATIENCE, BATCH = 40, 25, 6, 256
PROJECTION_RATE, GATE_RATE = 2e-3, 5e-2
# The pull of a series' gate toward the shared one, in windows' worth of squared error.
GATE_SHRINKAGE = 0.5
# In the record's deviations. A flat series that wakes up would otherwise be the whole loss.
LARGEST_SCORE = 10.0


@dataclass(frozen=True)
class Scores:
    """Windows as z-scores [window, horizon] under their own history."""

    payload: torch.Tensor
    frozen: torch.Tensor
    truth: torch.Tensor
    counts: torch.Tensor  # true where there is both a payload and a truth
    series: torch.Tensor  # [window]: a place in `Spm.series`


def train_spm(
    examples: Examples, split: Split, library: Library, progress: Progress
) -> Trained | None:
    fit_rows = at_most(split.fit, MOST_TO_FIT)
    check_rows = at_most(np.concatenate([split.select, split.calibrate]), MOST_TO_CHECK)
    series = np.unique(examples.queries.series[np.concatenate([fit_rows, check_rows])])
    fit = _scores(examples.take(fit_rows), series)
    progress(0.3)
    check = _scores(examples.take(check_rows), series)
    if len(fit.series) < FEWEST_TO_FIT or len(check.series) < FEWEST_TO_CHECK:
        return None

    random = torch.Generator().manual_seed(0)
    horizon = examples.queries.frame.horizon
    projection = {
        "inner": torch.randn(horizon, WIDTH, generator=random) / horizon**0.5,
        "inner_bias": torch.zeros(WIDTH),
        "outer": torch.zeros(WIDTH, horizon),
        "outer_bias": torch.zeros(horizon),
    }
    gates = {"shared_gate": torch.zeros(1), "own_gates": torch.zeros(len(series))}
    weights = {name: tensor.requires_grad_() for name, tensor in (projection | gates).items()}
    optimiser = torch.optim.Adam(
        [
            {"params": list(projection.values()), "lr": PROJECTION_RATE},
            {"params": list(gates.values()), "lr": GATE_RATE},
        ]
    )

    least, best_round, best = np.inf, 0, {}
    for round_ in range(ROUNDS):
        for rows in torch.randint(len(fit.series), (STEPS_A_ROUND, BATCH), generator=random):
            shrinkage = GATE_SHRINKAGE * weights["own_gates"].square().sum() / len(fit.series)
            optimiser.zero_grad()
            (_error(weights, fit, rows) + shrinkage).backward()
            optimiser.step()
        error = _error(weights, check, torch.arange(len(check.series))).item()
        if error < least:
            least, best_round = error, round_
            best = {name: tensor.detach().double().numpy() for name, tensor in weights.items()}
        elif round_ - best_round >= PATIENCE:
            break
        progress(0.4 + 0.4 * round_ / ROUNDS)

    spm = Spm(best, series)
    held_out = correct_in_batches(spm, examples.queries, split.held_out, library)
    progress(1.0)
    return Trained(spm, held_out)


def _scores(examples: Examples, series: np.ndarray) -> Scores:
    payloads = look_up(examples.queries)
    counts = ~np.isnan(payloads.scores + examples.truth)
    rows = counts.any(axis=1)

    def standardised(values: np.ndarray) -> np.ndarray:
        return ((values - payloads.center) / payloads.deviation).clip(-LARGEST_SCORE, LARGEST_SCORE)

    payload, frozen, truth = (
        torch.tensor(np.nan_to_num(scores[rows]), dtype=torch.float32)
        for scores in (
            payloads.scores,
            standardised(examples.queries.frozen[:, MEDIAN]),
            standardised(examples.truth),
        )
    )
    places = np.searchsorted(series, examples.queries.series[rows])
    return Scores(payload, frozen, truth, torch.tensor(counts[rows]), torch.tensor(places))


def _error(weights: dict[str, torch.Tensor], scores: Scores, rows: torch.Tensor) -> torch.Tensor:
    gate = torch.sigmoid(weights["shared_gate"] + weights["own_gates"][scores.series[rows]])
    retrieved = project(weights, scores.payload[rows], torch.tanh)
    mixed = torch.lerp(scores.frozen[rows], retrieved, gate[:, None])
    return ((mixed - scores.truth[rows]) * scores.counts[rows]).square().mean()
