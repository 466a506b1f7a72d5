"""Paired changes in MSE, and the statistics that the paper draws from them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats
from scipy.ndimage import median_filter

from app.arrays import Floats

RUN = ["network", "window", "horizon", "seed", "epochs", "rate", "stride"]
FEWEST_TO_CORRELATE = 4


def paired(runs: pd.DataFrame, on: Sequence[str]) -> pd.DataFrame:
    """Each run beside its plain twin, with the `change` in percent. Negative helps."""
    keys = [*on, *RUN]
    if runs.empty:
        return pd.DataFrame(columns=[*keys, "arm", "mse", "base", "change"])
    plain = runs[runs["arm"] == "plain"]
    base = plain[keys].assign(base=plain["mse"], channel_base=plain["channel_mse"])
    return with_change(runs[runs["arm"] != "plain"].merge(base, on=keys))


def with_change(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs.assign(change=100 * (pairs["mse"] / pairs["base"] - 1))


def mean_change(pairs: pd.DataFrame) -> dict[str, float]:
    """The t interval is over backbone-horizon cells, and Wilcoxon's test over runs."""
    cells = pairs.groupby(["network", "horizon"])["change"].mean()
    is_testable = len(pairs) > 1 and pairs["change"].any()
    return {
        "change %": round(cells.mean(), 1),
        "± 95%": round(stats.t.ppf(0.975, len(cells) - 1) * cells.sem(), 1),
        "Wilcoxon p": stats.wilcoxon(pairs["change"]).pvalue if is_testable else np.nan,
        "cells": len(cells),
    }


def boundary(windows: Floats, changes: Floats) -> float:
    """The first window after the deepest benefit at which the smoothed change is no benefit.

    NaN if there is no benefit, or no end to it within the windows tried.
    """
    smooth = median_filter(changes, 3, mode="nearest")
    after = np.flatnonzero((smooth >= 0) & (np.arange(len(smooth)) > smooth.argmin()))
    return float(windows[after[0]]) if smooth.min() < 0 and len(after) else np.nan


def boundaries(pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each design, backbone, rate, horizon and period."""
    keys, rows = ["design", "network", "rate", "horizon", "period"], []
    for point, own in pairs.groupby(keys):
        changes = own.groupby("window")["change"].mean()
        found = boundary(changes.index.to_numpy(), changes.to_numpy())
        covered = own.loc[own["window"] == own["period"], "base"].mean()
        rows.append([*point, found, changes.min(), covered, len(changes)])
    return pd.DataFrame(
        rows, columns=[*keys, "boundary", "deepest", "plain MSE at S = L", "windows"]
    )


def correlation(rows: pd.DataFrame, one: str, other: str, method: str = "pearson") -> float:
    both = rows[[one, other]].astype(float).dropna()
    is_defined = len(both) >= FEWEST_TO_CORRELATE and both.nunique().min() > 1
    return round(both.corr(method).iloc[0, 1], 2) if is_defined else np.nan
