"""Choose what `auto` serves, on held-out windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from app.arrays import Floats, Ints
from app.correction import glucose
from app.correction.crossing import Crossing
from app.correction.quantiles import crps
from app.correction.scoring import observed_mean, spread
from app.service.spec import Spec
from workers.training.crossing import train_crossing
from workers.training.examples import Examples

# The chance that the blend passes by luck. The other methods share as much again between them.
LUCK, FAVOURITE = 0.025, "blend"
FEWEST_BLOCKS, PLENTY_OF_BLOCKS = 4, 20
# Scaled CRPS decides, but the largest series may not lose more than this for it.
UNSCALED_TOLERANCE = 0.005


@dataclass(frozen=True)
class Verdict:
    gain: float  # share of the frozen forecast's scaled CRPS that was saved
    unscaled_gain: float
    beats_noise: bool

    @property
    def wins(self) -> bool:
        return self.beats_noise and self.unscaled_gain > -UNSCALED_TOLERANCE


@dataclass(frozen=True)
class Selection:
    choice: str
    verdicts: dict[str, Verdict]
    crossings: dict[str, Crossing]  # `frozen` and `served`
    vetoed: list[str]  # those that won, but made the chance of a glucose low worse
    windows: int
    outdoes_blend: bool = False  # the choice beat the blend, too, by more than noise

    @property
    def gain(self) -> float:
        return self.verdicts[self.choice].gain if self.choice in self.verdicts else 0.0


class Trial:
    """Held-out windows, and the ways that forecasts of them are compared."""

    def __init__(self, held_out: Examples) -> None:
        self.truth, self.queries = held_out.truth, held_out.queries
        queries, frame = self.queries, held_out.queries.frame
        self.last = np.array([h[~np.isnan(h)][-1] for h in queries.histories])
        self._scales = np.ones(len(queries))
        for key in np.unique(queries.series):
            own = np.flatnonzero(queries.series == key)
            newest = queries.histories[own[queries.origins[own].argmax()]]
            values = np.concatenate([newest, self.truth[own].ravel()])
            self._scales[own] = spread(values) or np.inf
        # Overlapping windows are no separate evidence, so a test counts blocks of them.
        # Short blocks overlap their neighbours much, and are used only where long ones are few.
        for horizons in (3, 2, 1):
            stretch = queries.origins // (horizons * frame.horizon * frame.step)
            self._blocks: Ints = np.unique([queries.series, stretch], axis=1, return_inverse=True)[
                1
            ]
            if self._blocks.max() + 1 >= PLENTY_OF_BLOCKS:
                break
        self._stretches = len(np.unique(stretch))

    def losses(self, quantiles: Floats) -> Floats:
        return observed_mean(crps(quantiles, self.truth))

    def scaled_losses(self, quantiles: Floats) -> Floats:
        return self.losses(quantiles) / self._scales

    def standard_error(self, differences: Floats) -> tuple[float, int]:
        """Of the mean difference, with each block as one draw, and the number of blocks."""
        sums = np.bincount(self._blocks.ravel(), differences - differences.mean())
        count = len(sums)
        return float(np.sqrt(sums @ sums * count / max(count - 1, 1)) / len(differences)), count

    def judge(self, quantiles: Floats, *, luck: float, rival: Floats | None = None) -> Verdict:
        """Against the frozen forecast, unless there is a rival."""
        rival = self.queries.frozen if rival is None else rival
        before, own = self.losses(rival), self.losses(quantiles)
        scaled = before / self._scales
        if not scaled.any() or not np.isfinite(own).all():
            return Verdict(0.0, 0.0, beats_noise=False)
        saved = (before - own) / self._scales
        error, blocks = self.standard_error(saved)
        draws = max(blocks / self._copies(quantiles, rival), self._stretches)
        error *= np.sqrt(blocks / draws)
        clear = draws >= FEWEST_BLOCKS and saved.mean() > stdtrit(draws - 1, 1 - luck) * error
        gain, unscaled = saved.sum() / scaled.sum(), 1 - own.sum() / before.sum()
        return Verdict(float(gain), float(unscaled), bool(clear))

    def _copies(self, quantiles: Floats, rival: Floats) -> float:
        """How many series count as one, because they gain and lose at the same moments."""
        queries, frame = self.queries, self.queries.frame
        saved = (crps(rival, self.truth) - crps(quantiles, self.truth)) / self._scales[:, None]
        rows, leads = np.nonzero(~np.isnan(saved))
        _, moment = np.unique(queries.origins[rows] // frame.step + leads, return_inverse=True)
        _, own_moment = np.unique(queries.series[rows] * len(moment) + moment, return_inverse=True)
        swings = saved[rows, leads] - np.nanmean(saved)
        together, apart = np.bincount(moment, swings), np.bincount(own_moment, swings)
        return max(float(together @ together / (apart @ apart or np.inf)), 1)

    def crossing(self, quantiles: Floats, thresholds: Sequence[float]) -> Crossing:
        return train_crossing(
            quantiles=quantiles, truth=self.truth, last=self.last, thresholds=thresholds
        )

    def low_errors(self, quantiles: Floats, crossing: Crossing, spec: Spec) -> Floats:
        """Each window's Brier score for a glucose low within the hour."""
        steps, low = max(glucose.HOUR // spec.step, 1), glucose.LOW / spec.to_mg_dl
        thresholds = np.full(len(quantiles), low)
        _, by_step = crossing.chances(
            quantiles[:, :, :steps], last=self.last, thresholds=thresholds, below=True
        )
        return (by_step[:, -1] - (self.truth[:, :steps] < low).any(axis=1)) ** 2


def select(trial: Trial, forecasts: Mapping[str, Floats], spec: Spec) -> Selection:
    """Of the methods that beat frozen by more than noise, the blend or one clearly better."""
    others = len(forecasts.keys() - {FAVOURITE})
    verdicts = {
        name: trial.judge(quantiles, luck=LUCK if name == FAVOURITE else LUCK / others)
        for name, quantiles in forecasts.items()
    }
    thresholds = sorted({at for own in spec.stated_thresholds for at in (*own.below, *own.above)})
    frozen = trial.crossing(trial.queries.frozen, thresholds)
    winners = [name for name, verdict in verdicts.items() if verdict.wins]
    # The best of several trials is partly luck, and the blend's gains last best.
    blend = forecasts.get(FAVOURITE)
    ahead = {
        name
        for name in winners
        if name == FAVOURITE or trial.judge(forecasts[name], luck=LUCK, rival=blend).beats_noise
    }
    vetoed: list[str] = []
    size = len(trial.truth)
    for name in sorted(winners, key=lambda name: (name not in ahead, -verdicts[name].gain)):
        served = trial.crossing(forecasts[name], thresholds)
        if spec.unit:
            before = trial.low_errors(trial.queries.frozen, frozen, spec)
            worse_by = trial.low_errors(forecasts[name], served, spec) - before
            # Where there is hardly a low, both scores are next to zero and their order is chance.
            if worse_by.mean() > max(trial.standard_error(worse_by)[0], 1e-4):
                vetoed.append(name)
                continue
        crossings = {"frozen": frozen, "served": served}
        return Selection(name, verdicts, crossings, vetoed, size, name in ahead - {FAVOURITE})
    return Selection("frozen", verdicts, {"frozen": frozen, "served": frozen}, vetoed, size)
