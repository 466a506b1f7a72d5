"""A stored forecast's scorecard: how it did at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.arrays import Floats
from app.correction import glucose
from app.correction.quantiles import BAND
from app.correction.scoring import Marks, mark, mark_point, miss
from app.service.answers import Forecast
from app.service.spec import Spec
from app.store.series import Series

ROWS = (
    "truth",
    "served_error",
    "served_crps",
    "served_miss",
    "frozen_error",
    "frozen_crps",
    "frozen_miss",
    "persistence_error",
    "candidate_miss",  # NaN where there was no candidate, or its band had no width
    "served_low",  # for glucose: the chance of a low at any time up to the step
    "frozen_low",
)


def score(forecast: Forecast, truth: Floats, spec: Spec, candidate: Floats | None = None) -> bytes:
    card = np.full((len(ROWS), len(truth)), np.nan)
    marks = mark(np.stack([forecast.served, forecast.frozen]), truth)
    card[0], card[7] = truth, forecast.facts["last"] - truth
    card[1:7] = np.array(marks).swapaxes(0, 1).reshape(6, -1)
    if candidate is not None:
        steps = candidate.shape[1]
        card[8, :steps] = candidate_miss(candidate, truth[:steps])
    if spec.unit:
        low = [("below", glucose.LOW / spec.to_mg_dl)]
        card[9:] = [forecast.chances(low, frozen=flag)[0, 1] for flag in (False, True)]
    return card.clip(-1e38, 1e38).astype("<f4").tobytes()


def candidate_miss(candidate: Floats, truth: Floats) -> Floats:
    """NaN where the band has no width, since no stretch could change what it covers."""
    has_width = candidate[..., BAND[1], :] > candidate[..., BAND[0], :]
    return np.where(has_width, miss(candidate, truth), np.nan)


def closed_part(truth: Floats, series: Series, origin: int) -> Floats:
    return truth[: max(series.closed_slot + 1 - origin, 0)]


def score_so_far(forecast: Forecast, series: Series, truth: Floats, spec: Spec) -> bytes | None:
    """On the slots that are closed. None if none of them was observed."""
    closed = closed_part(truth, series, forecast.origin)
    truth = np.append(closed, np.full(len(truth) - len(closed), np.nan))
    return None if np.isnan(truth).all() else score(forecast, truth, spec)


@dataclass(frozen=True)
class Cards:
    grid: Floats  # [forecast, ROWS, step], NaN past a forecast's own horizon

    @classmethod
    def unpack(cls, packed: Sequence[bytes]) -> Self:
        cards = [np.frombuffer(data, "<f4").reshape(len(ROWS), -1) for data in packed]
        steps = max((card.shape[1] for card in cards), default=0)
        grid = np.full((len(cards), len(ROWS), steps), np.nan, np.float32)
        for place, card in zip(grid, cards, strict=True):
            place[:, : card.shape[1]] = card
        return cls(grid)

    def __len__(self) -> int:
        return len(self.grid)

    def __getitem__(self, row: str) -> Floats:
        return self.grid[:, ROWS.index(row)]

    def marks(self, side: str) -> Marks:
        """For `served`, `frozen` or `persistence`."""
        if side == "persistence":
            return mark_point(self["persistence_error"], np.zeros(1))
        return Marks(*(self[f"{side}_{name}"] for name in Marks._fields))
