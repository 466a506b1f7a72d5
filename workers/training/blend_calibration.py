"""Set how far the network is trusted and how wide its bands are, on windows that it never saw."""

from dataclasses import replace

import numpy as np

from app.arrays import Floats
from app.correction.blend.method import Blend, Proposal
from app.correction.quantiles import LEVELS
from workers.selection import Trial
from workers.training.examples import separate_horizons

TRUSTS = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
STRETCHES = np.geomspace(0.75, 1.6, 10)
# With this many windows that do not overlap, half of a measured stretch is believed.
HALF_BELIEF = 30
# The inner bands are left alone: on series that rest at one value they rightly cover too much.
BANDS = 3


def with_proven_trust(blend: Blend, trial: Trial, proposal: Proposal) -> Blend:
    """The one of TRUSTS whose gain, less its standard error, is largest.

    Risk grows in step with the trust while the gain levels off, so thin evidence earns less of it.
    """
    frozen = trial.scaled_losses(trial.queries.frozen)

    def proven_gain(candidate: Blend) -> float:
        saved = frozen - trial.scaled_losses(candidate.weigh(trial.queries, proposal).quantiles)
        return float(saved.mean()) - trial.standard_error(saved)[0]

    return max((replace(blend, trust=trust) for trust in TRUSTS), key=proven_gain)


def with_fitted_bands(blend: Blend, trial: Trial, proposal: Proposal) -> Blend:
    queries, truth = trial.queries, trial.truth

    def coverage(stretch: float) -> Floats:
        """Of each band, widest first."""
        stretched = replace(blend, stretch=(stretch,) * len(LEVELS))
        quantiles = stretched.weigh(queries, proposal).quantiles
        inside = quantiles[:, :BANDS] <= truth[:, None]
        inside &= truth[:, None] <= quantiles[:, : -BANDS - 1 : -1]
        return inside.sum(axis=(0, 2)) / np.count_nonzero(~np.isnan(truth))

    covered = np.array([coverage(stretch) for stretch in STRETCHES])
    wanted = 1 - 2 * np.array(LEVELS[:BANDS])
    bands = np.array([np.interp(w, c, STRETCHES) for w, c in zip(wanted, covered.T, strict=True)])
    apart = separate_horizons(queries)
    bands = (bands ** (apart / (apart + HALF_BELIEF))).tolist()
    return replace(blend, stretch=(*bands, *[1.0] * (len(LEVELS) - 2 * BANDS), *bands[::-1]))
