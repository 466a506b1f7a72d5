"""Set how far the network is trusted and how wide its bands are, on windows that it never saw."""

from dataclasses import replace

import numpy as np

from app.arrays import Floats
from app.correction.blend.evidence import Evidence
from app.correction.blend.method import Blend
from app.correction.quantiles import LEVELS, crps
from workers.training.examples import Examples, separate_horizons

TRUSTS = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
MOST_WINDOWS = 0.6
STRETCHES = np.geomspace(0.75, 1.6, 10)
# With this many windows that do not overlap, half of a measured stretch is believed.
HALF_BELIEF = 30
# The inner bands are left alone: on series that rest at one value they rightly cover too much.
BANDS = 3


def calibrate(blend: Blend, examples: Examples, evidence: Evidence, importance: Floats) -> Blend:
    proposed = blend.propose(evidence)

    def losses(trust: float) -> Floats:
        quantiles = replace(blend, trust=trust).place(examples.queries, evidence, proposed)
        return importance * np.nanmean(crps(quantiles, examples.truth), axis=1) / evidence.unit

    trust = choose_trust(np.array([losses(trust) for trust in TRUSTS]))
    return fit_bands(replace(blend, trust=trust), examples, evidence)


def fit_bands(blend: Blend, examples: Examples, evidence: Evidence) -> Blend:
    queries, truth, proposed = examples.queries, examples.truth, blend.propose(evidence)

    def coverage(stretch: float) -> Floats:
        """Of each band, widest first."""
        stretched = replace(blend, stretch=(stretch,) * len(LEVELS))
        quantiles = stretched.place(queries, evidence, proposed)
        inside = quantiles[:, :BANDS] <= truth[:, None]
        inside &= truth[:, None] <= quantiles[:, : -BANDS - 1 : -1]
        return inside.sum(axis=(0, 2)) / np.count_nonzero(~np.isnan(truth))

    covered = np.array([coverage(stretch) for stretch in STRETCHES])
    wanted = 1 - 2 * np.array(LEVELS[:BANDS])
    bands = np.array([np.interp(w, c, STRETCHES) for w, c in zip(wanted, covered.T, strict=True)])
    apart = separate_horizons(queries)
    bands = (bands ** (apart / (apart + HALF_BELIEF))).tolist()
    return replace(blend, stretch=(*bands, *[1.0] * (len(LEVELS) - 2 * BANDS), *bands[::-1]))


def choose_trust(losses: Floats) -> float:
    """The one of TRUSTS whose `losses` [trust, window] are least.

    One odd window can decide a mean, but it cannot make a difference of two standard errors. So
    where most windows gain from the network, it is the highest that is not clearly worse.
    """
    best = losses.mean(axis=1).argmin()
    if np.mean(losses[-1] < losses[0]) < MOST_WINDOWS:
        return TRUSTS[best]
    excess = losses - losses[best]
    close = excess.mean(axis=1) <= 2 * excess.std(axis=1) / np.sqrt(excess.shape[1])
    return TRUSTS[np.flatnonzero(close)[-1]]
