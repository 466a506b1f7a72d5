"""Gains over the matched frozen base, with bootstrap intervals over series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from app.arrays import Floats, Ints
from workers.studies.cells import Results
from workers.studies.race.diagnostics import audit
from workers.studies.race.plan import scored, transferred
from workers.studies.windows import METRICS, SEED

RESAMPLES = 1000
# The paper averages windows. Subsets differ in unit, so the largest then rules the average.
AVERAGES = ("windows", "subsets")
KEYS = ["domain", "backbone", "method", "source"]
COLUMNS = [*KEYS, "metric", "average", "gain", "low", "high"]


@dataclass(frozen=True)
class Tested:
    """Whose the test windows are."""

    subsets: np.ndarray  # [window]
    series: Ints  # [window]

    @cached_property
    def counts(self) -> dict[str, tuple[Ints, Floats]]:
        """By subset: its windows, and how often each counts [resample, window]. Row 0 is as is."""
        random = np.random.default_rng(SEED)
        counts: dict[str, tuple[Ints, Floats]] = {}
        for subset in np.unique(self.subsets).tolist():
            rows = np.flatnonzero(self.subsets == subset)
            owners, member = np.unique(self.series[rows], return_inverse=True)
            drawn = random.multinomial(len(owners), [1 / len(owners)] * len(owners), RESAMPLES)
            counts[subset] = rows, np.vstack([np.ones(len(owners)), drawn])[:, member]
        return counts

    def totals(self, losses: list[float]) -> Floats:
        """[subset, resample]."""
        return np.array([count @ np.array(losses)[rows] for rows, count in self.counts.values()])

    def by_subset(self, losses: list[float], base: list[float]) -> Floats:
        """Gains [subset, resample]. A base with no error leaves nothing to gain or compare."""
        own, frozen = self.totals(losses), self.totals(base)
        return 100 * (1 - np.divide(own, frozen, out=np.ones_like(own), where=frozen > 0))

    def gains(self, losses: list[float], base: list[float]) -> dict[str, Floats]:
        pooled = 100 * (1 - self.totals(losses).sum(axis=0) / self.totals(base).sum(axis=0))
        return dict(zip(AVERAGES, (pooled, self.by_subset(losses, base).mean(axis=0)), strict=True))


@dataclass(frozen=True)
class Scores:
    runs: pd.DataFrame  # KEYS, each metric's losses and its `base_` losses
    tested: dict[str, Tested]  # by domain

    @classmethod
    def of(cls, results: Results) -> Scores:
        tested = {
            run.domain: Tested(np.array(run.subsets), np.array(run.series))
            for run in results.of(audit).itertuples()
        }
        runs = pd.concat([results.of(scored), results.of(transferred).assign(method="transfer")])
        runs = runs.reindex(columns=[*KEYS, *METRICS]).astype(object).fillna({"source": ""})
        runs = runs[runs["domain"].isin(tested)]
        base = runs[runs["method"] == "frozen"].set_index(KEYS[:2])[list(METRICS)]
        return cls(runs.join(base.add_prefix("base_"), KEYS[:2], "inner"), tested)

    @cached_property
    def gains(self) -> pd.DataFrame:
        """A row for each run, metric and way of averaging, in percent. Positive is better."""
        rows = [
            [*run[KEYS], metric, average, draws[0], *np.quantile(draws[1:], (0.025, 0.975))]
            for _, run in self.runs[self.runs["method"] != "frozen"].iterrows()
            for metric in METRICS
            for average, draws in (
                self.tested[run["domain"]].gains(run[metric], run[f"base_{metric}"]).items()
            )
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    @cached_property
    def subset_gains(self) -> pd.DataFrame:
        """Full RACE's, for each backbone and subset."""
        rows = []
        for _, run in self.runs[self.runs["method"] == "RACE"].iterrows():
            tested = self.tested[run["domain"]]
            gains = [tested.by_subset(run[m], run[f"base_{m}"])[:, 0] for m in METRICS]
            for (subset, (own, _)), *by_metric in zip(tested.counts.items(), *gains, strict=True):
                rows.append([run["domain"], subset, run["backbone"], len(own), *by_metric])
        return pd.DataFrame(rows, columns=["domain", "subset", "backbone", "windows", *METRICS])
