"""Fit the default weights of the threshold chances on simulated series, and check them.

    python -m benchmarks.crossing

Each series is an AR(2) process plus white noise, with its own random settings. Its true quantiles
are known, so the weights learn how steps depend on each other and nothing about any backbone.
"""

import numpy as np
from scipy.signal import lfilter

from app.arrays import Floats
from app.correction.crossing import DEFAULT_WEIGHTS, Crossing
from app.correction.quantiles import MEDIAN, PROBITS
from workers.training.crossing import fit_weights

HORIZON, WARM_UP = 64, 64
WINDOWS, FITS = 3000, 8


def simulate(seed: int, size: int) -> tuple[Floats, Floats, Floats]:
    """True quantiles [window, LEVELS, step], outcomes [window, step] and last readings [window]."""
    random = np.random.default_rng(seed)
    quantiles = np.empty((size, len(PROBITS), HORIZON))
    truth, last = np.empty((size, HORIZON)), np.empty(size)
    is_past = np.arange(WARM_UP + HORIZON) < WARM_UP
    for window in range(size):
        # Memories run from none to 200 steps. The second root makes half of the paths smooth.
        slow = 1 - 200 ** -random.random()
        fast = slow * random.uniform(0, 0.8) * (random.random() < 0.5)
        noise = 10 ** random.uniform(-1.5, 0.7)
        recursion = np.poly([slow, fast])
        shocks = random.normal(size=len(is_past))
        path = lfilter([1], recursion, shocks) + random.normal(0, noise, len(shocks))
        mean = lfilter([1], recursion, shocks * is_past)[WARM_UP:]
        response = lfilter([1], recursion, np.eye(1, HORIZON)[0])
        quantiles[window] = mean + PROBITS[:, None] * np.sqrt((response**2).cumsum() + noise**2)
        truth[window], last[window] = path[WARM_UP:], path[WARM_UP - 1]
    return quantiles, truth, last


def brier_scores(crossing: Crossing, seed: int, size: int) -> dict[str, float]:
    """Of the chance of a dip by each step, beside the two rules that need no weights."""
    quantiles, truth, last = simulate(seed, size)
    thresholds = np.minimum(quantiles[:, 1, -1], quantiles[:, MEDIAN].min(axis=1))
    at_step, by_step = crossing.chances(quantiles, last=last, thresholds=thresholds, below=True)
    crossed = np.logical_or.accumulate(truth < thresholds[:, None], axis=1)
    rules = {
        "weights": by_step,
        "steps move as one": np.maximum.accumulate(at_step, axis=1),
        "steps are independent": 1 - (1 - at_step).cumprod(axis=1),
    }
    return {name: float(((chance - crossed) ** 2).mean()) for name, chance in rules.items()}


def main() -> None:
    # One fit reads a bounded number of windows, so several are averaged.
    zeros = (0.0,) * len(DEFAULT_WEIGHTS)
    fits = [
        fit_weights(*simulate(seed, WINDOWS), (), below=bool(seed % 2), prior=zeros)
        for seed in range(FITS)
    ]
    weights = tuple(np.mean(fits, axis=0).round(2).tolist())
    print(f"DEFAULT_WEIGHTS = {weights}")
    for name, score in brier_scores(Crossing(weights, weights), FITS, 10 * WINDOWS).items():
        print(f"Brier score on new series, {name}: {score:.4f}")


if __name__ == "__main__":
    main()
