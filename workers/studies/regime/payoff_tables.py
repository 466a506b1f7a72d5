"""The screen's verdicts and statistics against the gains that the service's methods made."""

import numpy as np
import pandas as pd

from workers.studies.regime.diagnostic import auc
from workers.studies.regime.pairs import correlation
from workers.studies.regime.payoff import METHODS

STATISTICS = ("concentration", "coverage", "adf_p", "oov")
RESAMPLES = 1000


def series_gains(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each series, with each method's gain in CRPS over frozen, in percent."""
    rows = [one | {"set": run.name} for run in runs.itertuples() for one in run.screened]
    series = pd.DataFrame(rows, columns=["set", "verdict", *STATISTICS, "frozen", *METHODS])
    series = series[(series["verdict"] != "flat") & (series["frozen"] > 0)]
    return series.assign(**{name: 100 * (1 - series[name] / series["frozen"]) for name in METHODS})


def by_verdict(series: pd.DataFrame) -> pd.DataFrame:
    random, rows = np.random.default_rng(0), []
    for verdict, own in series.groupby("verdict"):
        # Series of one set share a corrector, so whole sets are resampled.
        sets = [gains.to_numpy() for _, gains in own.dropna(subset="blend").groupby("set")["blend"]]
        row = {"verdict": verdict, "series": len(own), "sets": own["set"].nunique()}
        row |= own[list(METHODS)].median().round(1).to_dict()
        if sets:
            draws = random.integers(len(sets), size=(RESAMPLES, len(sets)))
            medians = [np.median(np.concatenate([sets[i] for i in draw])) for draw in draws]
            low, high = np.quantile(medians, (0.025, 0.975))
            row["blend, 95%"] = f"{low:+.1f} / {high:+.1f}"
            row["blend helped"] = round((np.concatenate(sets) > 0).mean(), 2)
        rows.append(row)
    return pd.DataFrame(rows)


def by_statistic(series: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for method in ("blend", "race-tf"):
        for statistic in STATISTICS:
            known = series.dropna(subset=[method, statistic])
            ranks = known.groupby("set")[[method, statistic]].rank()
            ranks = (ranks - 0.5).div(known.groupby("set")[method].transform("size"), axis=0)
            if len(known):
                rows.append(
                    {
                        "method": method,
                        "statistic": statistic,
                        "Spearman": correlation(known, method, statistic, "spearman"),
                        "within sets": correlation(ranks, method, statistic),
                        "AUC for a gain": auc(known[method] > 0, known[statistic]),
                    }
                )
    return pd.DataFrame(rows)


def by_set(series: pd.DataFrame) -> pd.DataFrame:
    groups = series.groupby("set")
    described = groups["verdict"].agg(series="size", verdict=lambda own: own.mode()[0])
    return described.join(groups[list(METHODS)].median().round(1)).reset_index()
