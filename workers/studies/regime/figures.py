"""The regime map and the boundary plot."""

import pandas as pd
from matplotlib.figure import Figure

from workers.studies.report import panels


def regime_map(points: pd.DataFrame) -> Figure:
    """`points` have a dataset, an arm, a window, a period, a concentration and a change."""
    arms = points.groupby("arm")
    figure, [axes] = panels(len(arms))
    figure.set_figwidth(figure.get_figwidth() + 1.6)
    for plot, (arm, own) in zip(axes, arms, strict=True):
        for name, line in own.groupby("dataset"):
            label = f"{name} ({line['concentration'].iloc[0]:.2f})"
            plot.plot(line["window"] / line["period"], line["change"], "o-", label=label, ms=4)
        plot.axhline(0, color="grey", lw=0.8)
        plot.set(xscale="log", xlabel="window / period", ylabel="change in MSE, %", title=arm)
    axes[-1].legend(title="concentration", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def boundary_plot(found: pd.DataFrame) -> Figure:
    figure, [[plot]] = panels(1)
    figure.set_figwidth(6.4)
    for (design, network, rate), own in found.groupby(["design", "network", "rate"]):
        medians = own.groupby("period")["boundary"].median()
        [line] = plot.plot(medians, "-", label=f"{design}, {network}, rate {rate:g}")
        plot.plot(own["period"], own["boundary"], "o", color=line.get_color(), alpha=0.5, ms=5)
    ends = [found["period"].min(), found["period"].max()]
    plot.plot(ends, ends, ":", color="grey", label="window = period")
    plot.set_xscale("log", base=2)
    plot.set_yscale("log", base=2)
    plot.set(xlabel="period", ylabel="window at which SPM stops helping")
    plot.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure
