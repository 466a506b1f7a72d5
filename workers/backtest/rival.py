"""The user's own forecasts as test windows: the same series, origins and steps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.arrays import Floats, Ints


@dataclass(frozen=True)
class Rival:
    """Every list and array is by window. NaN marks a step that was not forecast."""

    column: str
    series: list[str]
    moments: Ints  # Unix milliseconds, just after the reading at the cutoff
    point: Floats  # [window, horizon]
    quantiles: dict[float, Floats]
    left_out: dict[str, int]  # reason -> rows

    def questions(self) -> list[tuple[int, list[str]]]:
        asked: dict[int, list[str]] = {}
        for moment, name in sorted(zip(self.moments.tolist(), self.series, strict=True)):
            asked.setdefault(moment, []).append(name)
        return list(asked.items())

    def coverage(self, truth: Floats) -> dict[float, float]:
        """By the share that each central band should hold: the share of readings that it did."""
        seen, held = ~np.isnan(truth), {}
        for level, lower in reversed(self.quantiles.items()):
            if level < 0.5 and (upper := self.quantiles.get(round(1 - level, 6))) is not None:
                within = (truth >= lower) & (truth <= upper)
                held[round(1 - 2 * level, 6)] = float(within[seen].mean())
        return held

    def at(self, windows: list[tuple[str, int]]) -> Self:
        """Only these, each a series and a moment."""
        known = zip(self.series, self.moments.tolist(), strict=True)
        places = {window: place for place, window in enumerate(known)}
        rows = [places[window] for window in windows]
        return replace(
            self,
            series=[name for name, _ in windows],
            moments=self.moments[rows],
            point=self.point[rows],
            quantiles={level: values[rows] for level, values in self.quantiles.items()},
        )
