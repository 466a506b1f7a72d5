"""What a backtest forecast, and what then happened."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.arrays import Floats, Ints
from app.correction import scoring
from app.correction.quantiles import MEDIAN
from app.service.answers import Forecast
from app.service.spec import Spec
from workers.backtest.advice import Fitted
from workers.backtest.rival import Rival

YOURS = "yours"


@dataclass(frozen=True)
class Backtest:
    """Lists and arrays are by window, but for `notes`."""

    spec: Spec
    fitted: Fitted
    series: list[str]
    starts: Ints  # Unix seconds, as in the data
    recent: Floats  # [window, step]: the readings that led up to the origin
    truth: Floats  # [window, horizon], NaN also at steps that the rival did not forecast
    scales: Floats  # each window's series' standard deviation
    forecasts: dict[str, list[Forecast]]  # by the method asked for
    baselines: dict[str, Floats]  # [window, horizon]
    rival: Rival | None
    notes: list[str]  # on the data, and on what of it was tested

    @property
    def choice(self) -> str:
        """What `auto` used."""
        return self.fitted["method"] if self.fitted else "frozen"

    @property
    def is_constant(self) -> bool:
        """Whether no tested series ever changes."""
        return not self.scales.any()

    @property
    def reference(self) -> str:
        """The forecast that the verdict is about."""
        return YOURS if self.rival else "frozen"

    def quantiles(self, method: str) -> Floats:
        """[window, LEVELS, horizon]."""
        return np.array([forecast.served for forecast in self.forecasts[method]])

    @cached_property
    def points(self) -> dict[str, Floats]:
        """[window, horizon], of every method and baseline, and of the rival."""
        medians = {method: self.quantiles(method)[:, MEDIAN].copy() for method in self.forecasts}
        return medians | self.baselines | ({YOURS: self.rival.point} if self.rival else {})

    def scaled(self, losses: Floats, power: int = 1) -> Floats:
        """Each window's mean loss, in its series' standard deviations. NaN for a constant one."""
        scales = np.where(self.scales > 0, self.scales, np.nan)
        return scoring.observed_mean(losses) / scales**power
