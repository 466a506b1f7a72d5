"""Residual agreement, the gate's precision, gain by base error, and example forecasts."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from app.arrays import Floats
from workers.studies.race.gains import Tested
from workers.studies.report import panels

BINS = 5
COVERAGES = np.linspace(0.1, 1, 10)


def precision(scores: list[float], helped: np.ndarray) -> Floats:
    """The share of proposals that help, among those that the gate scores highest."""
    hits = helped[np.argsort(-np.nan_to_num(scores, nan=-1), kind="stable")].cumsum()
    counts = np.ceil(COVERAGES * len(hits)).astype(int).clip(max=len(hits))
    return hits[counts - 1] / counts


def gain_by_bin(tested: Tested, losses: list[float], base: list[float]) -> Floats:
    """Bins are within a subset, and gains in percent of its mean base error, as in the paper."""
    frame = pd.DataFrame({"subset": tested.subsets, "base": base})
    own = frame.groupby("subset")["base"]
    frame["gain"] = 100 * (frame["base"] - losses) / own.transform("mean")
    frame["bin"] = np.ceil(BINS * own.rank(method="first", pct=True))
    means = frame.groupby(["bin", "subset"])["gain"].mean().groupby("bin").mean()
    return means.reindex(np.arange(BINS) + 1.0).to_numpy()


def evidence_figure(rows: pd.DataFrame) -> Figure:
    """A row of plots for each domain, and a line for each backbone."""
    domains = rows.groupby("domain")
    figure, axes = panels(3, len(domains))
    for (agreeing, gate, bins), (domain, own) in zip(axes, domains, strict=True):
        for run in own.itertuples():
            name = run.backbone.rpartition("/")[2]
            agreeing.plot(list(run.agreement), list(run.agreement.values()), "o-", label=name)
            gate.plot(COVERAGES, run.precision)
            bins.plot(np.arange(BINS) + 1, run.bins, "o-")
        agreeing.set(title=f"{domain}: residual agreement", ylabel="share with the commoner sign")
        gate.set(title="The gate", xlabel="coverage", ylabel="share of proposals that help")
        bins.set(title="RACE's gain", xlabel="fifth of base error", ylabel="% of mean base MSE")
        bins.axhline(0, color="grey", lw=0.8)
    axes[0][0].legend(frameon=False, fontsize="small")
    return figure


def examples_figure(rows: pd.DataFrame) -> Figure:
    """The first backbone's windows at the 95th and 5th percentile of gain."""
    firsts = rows.drop_duplicates("domain")
    figure, axes = panels(2, len(firsts))
    for plots, run in zip(axes, firsts.itertuples(), strict=True):
        for plot, (name, lines) in zip(plots, run.examples.items(), strict=True):
            plot.plot(np.arange(-len(lines["context"]), 0), lines["context"], color="grey", lw=1)
            for label, color in (("truth", "black"), ("frozen", "C0"), ("RACE", "C1")):
                plot.plot(lines[label], color=color, label=label, lw=1.2)
            plot.set(title=f"{run.domain}: RACE {name}", xlabel="steps from the origin")
    axes[0][0].legend(frameon=False, fontsize="small")
    return figure
