"""The 30 numbers that RACE's gate sees, in the paper's seven groups.

None has a unit, and none reads the backbone's insides, so a gate can serve another backbone.
"""

import numpy as np

from app.arrays import Bools, Floats
from app.correction.quantiles import LEVELS
from app.correction.race import Evidence, mean_where, propose
from app.correction.windows import Queries

TINY = 1e-12
LARGEST = 1e9
RECENT_SHARE = 8  # the last eighth of the context counts as recent


def gate_features(queries: Queries, evidence: Evidence) -> Floats:
    """Float32 [query, 30]."""
    columns = np.column_stack(list(named_features(queries, evidence).values()))
    return columns.clip(-LARGEST, LARGEST).astype(np.float32)


def named_features(queries: Queries, evidence: Evidence) -> dict[str, Floats]:
    neighbors, kept, context = evidence.neighbors, evidence.kept, queries.frame.context
    deviation = queries.descriptors.deviation

    def over_kept(values: Floats | Bools) -> Floats:
        return mean_where(values, kept, axis=1)

    def spread_over_kept(values: Floats) -> Floats:
        return np.sqrt(over_kept((values - over_kept(values)[:, None]) ** 2))

    # From here on, sizes are in the query's deviations.
    unit = (evidence.scale / deviation)[:, None]
    usable = ~np.isnan(evidence.aligned)
    valid, chosen = np.asarray(usable.any(axis=2)), usable & kept[:, :, None]
    residuals = np.where(chosen, evidence.aligned * unit[:, :, None], 0.0)
    proposal = evidence.proposal * unit
    unfiltered = propose(evidence.aligned, valid) * unit
    size = _rms(proposal)
    sizes = np.sqrt(mean_where(residuals**2, chosen, axis=2))
    scatter = np.sqrt(over_kept(mean_where((residuals - proposal[:, None]) ** 2, chosen, axis=2)))
    agreement = mean_where(residuals * proposal[:, None], chosen, axis=2)
    cosines = agreement / (sizes * size[:, None] + TINY)
    shares = sizes / (sizes.sum(axis=1, keepdims=True) + TINY)

    shape = queries.descriptors.shape.astype(np.float64)
    past, forecast = shape[:, :context], shape[:, context:]
    recent = past[:, -max(context // RECENT_SHARE, 1) :]
    band = queries.frozen[:, LEVELS.index(0.9)] - queries.frozen[:, LEVELS.index(0.1)]
    width = band.mean(axis=1) / deviation
    distance = np.where(kept, neighbors.distance.astype(np.float64), 0.0) / shape.shape[1]

    return {
        # How much evidence was retained
        "valid_share": valid.mean(axis=1),
        "kept_share": kept.mean(axis=1),
        "observed_share": over_kept(usable.mean(axis=2)),
        # The aligned residuals
        "residual_size": over_kept(sizes),
        "residual_size_spread": spread_over_kept(sizes) / (over_kept(sizes) + TINY),
        "residual_scatter": scatter,
        "residual_size_to_band": over_kept(sizes) / (width + TINY),
        "filter_effect": _rms(unfiltered - proposal) / (size + TINY),
        # How similar the neighbours are
        "nearest_distance": neighbors.distance[:, 0] / shape.shape[1],
        "mean_distance": over_kept(distance),
        "own_series_share": over_kept(neighbors.series == queries.series[:, None]),
        "scale_mismatch": over_kept(np.abs(np.log(neighbors.deviation / deviation[:, None]))),
        # The query and its frozen forecast
        "relative_deviation": deviation / evidence.scale,
        "last_value": past[:, -1],
        "recent_deviation": recent.std(axis=1),
        "roughness": _rms(np.diff(past, axis=1, prepend=past[:, :1])),
        "forecast_level": forecast.mean(axis=1),
        "forecast_deviation": forecast.std(axis=1),
        "band_width": width,
        # The proposal
        "proposal_size": size,
        "proposal_mean": proposal.mean(axis=1),
        "proposal_to_band": size / (width + TINY),
        "proposal_to_scatter": size / (scatter + TINY),
        "proposal_along_forecast": (proposal * forecast).mean(axis=1) / (size + TINY),
        # How far a few neighbours carry the proposal
        "largest_weight": shares.max(axis=1),
        "weight_concentration": (shares**2).sum(axis=1),
        # How the residuals line up with the proposal
        "mean_cosine": over_kept(cosines),
        "cosine_spread": spread_over_kept(cosines),
        "sign_agreement": over_kept(mean_where(residuals * proposal[:, None] > 0, chosen, axis=2)),
        "helped_share": over_kept(2 * agreement > size[:, None] ** 2),
    }


def _rms(values: Floats) -> Floats:
    return np.sqrt((values**2).mean(axis=1))
