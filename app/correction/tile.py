"""The causal tile: repeat the last period of the series' own record."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.correction import periods
from app.correction.quantiles import MEDIAN
from app.correction.race import shifted
from app.correction.windows import Correction, Library, Queries, stack_contexts


def tile(history: Floats, lag: int, horizon: int) -> Floats:
    """Step h copies the value `lag - h mod lag` slots back, so no step reads the future.

    A gap takes the newest earlier period that has a value there, and stays NaN if none has.
    """
    cycles = stack_contexts([history], -(-len(history) // lag) * lag).reshape(-1, lag)[::-1]
    phases = np.arange(horizon) % lag
    return cycles[(~np.isnan(cycles[:, phases])).argmax(axis=0), phases]


def recentred(
    queries: Queries, medians: Floats, reasons: Sequence[str], gate: Floats
) -> Correction:
    """Move the quantiles onto `medians` [query, horizon], which were made without neighbours.

    A step whose median is NaN stays frozen.
    """
    applied = ~np.asarray(np.isnan(medians).all(axis=1))
    shift = np.nan_to_num(medians - queries.frozen[:, MEDIAN])
    none = np.zeros(len(queries), np.int64)
    return Correction(shifted(queries, shift, applied), applied, reasons, none, none, gate)


@dataclass(frozen=True)
class Tile:
    """Tiles at the lag that has tiled the record best, or else at its dominant period."""

    best_lag: bool = True

    def correct(self, queries: Queries, library: Library) -> Correction:
        horizon = queries.frame.horizon
        medians = np.full((len(queries), horizon), np.nan)
        reasons = []
        for median, history in zip(medians, queries.histories, strict=True):
            lag = self._lag(history, horizon)
            if lag:
                median[:] = tile(history, lag, horizon)
            is_tiled = not np.isnan(median).all()
            reasons.append(
                f"repeats the last {lag} steps"
                if is_tiled
                else "the record has no period to repeat"
            )
        return recentred(queries, medians, reasons, np.full(len(queries), np.nan))

    def _lag(self, history: Floats, horizon: int) -> int | None:
        if self.best_lag:
            return periods.best_lag(history, horizon)
        return periods.dominant_period(history)
