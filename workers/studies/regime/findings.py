"""The regime study's report, from whichever cells have been run."""

import numpy as np
import pandas as pd

from workers.studies.cells import Results
from workers.studies.regime import diagnostic, figures, payoff_tables, published
from workers.studies.regime.pairs import (
    boundaries,
    correlation,
    mean_change,
    paired,
    with_change,
)
from workers.studies.regime.payoff import payoff
from workers.studies.regime.plan import HELD_OUT, RETAIL
from workers.studies.regime.spectra import STARVED_WINDOW, catch22, peaks, spectrum
from workers.studies.regime.tiles import CALENDAR_LAGS, TILES, retail_copy, tiled
from workers.studies.regime.training import on_benchmark, on_cross, on_diluted
from workers.studies.regime.zero_shot import zero_shot
from workers.studies.report import Report
from workers.studies.study import Study

CHANGE = "Paired change in test MSE, in percent. Negative helps."


def findings(study: Study, results: Results) -> Report:
    report = Report(study, "When does retrieval help?")
    statistics = _spectra(report, results)
    _untrained(report, results)
    pairs = _benchmark_pairs(results)
    _benchmarks(report, pairs, statistics)
    _synthetic(report, results)
    spm = pairs[(pairs["arm"] == "SPM") & (pairs["window"] == STARVED_WINDOW)]
    cells = spm.groupby(["dataset", "network", "horizon"], as_index=False)["change"].mean()
    cells = cells.merge(statistics, on="dataset").dropna(subset=["adf_p", "oov"])
    known = cells[cells["dataset"].isin(CALENDAR_LAGS)]
    _diagnostic(report, known, cells[cells["dataset"].isin(HELD_OUT)])
    _retail(report, results, known, pairs)
    _payoff(report, results)
    return report


def _spectra(report: Report, results: Results) -> pd.DataFrame:
    described = ["period", "commonest", "shortest", "longest", "concentration", "adf_p", "oov"]
    statistics = pd.DataFrame(columns=["dataset"])
    for rows in map(results.of, (peaks, spectrum, catch22)):
        if not rows.empty:
            statistics = statistics.merge(rows.drop(columns="cpu_seconds"), "outer", "dataset")
    table = statistics.reindex(columns=["dataset", *described, "verdict"])
    paper = pd.DataFrame(published.SPECTRA, ["paper's period", "paper's concentration"]).T
    report.table("spectra", "Spectra of the train rows", table.join(paper, on="dataset"))
    return statistics.reindex(columns=statistics.columns.union(described))


def _untrained(report: Report, results: Results) -> None:
    rows = []
    for run in results.of(tiled).itertuples():
        if run.arm == TILES[0]:
            paper = published.TILE[run.dataset].get(run.horizon, (None, None))
            rows.append([run.dataset, run.horizon, round(run.mse, 3), round(run.mae, 3), *paper])
    columns = ["dataset", "horizon", "MSE", "MAE", "paper's MSE", "paper's MAE"]
    report.table("tile", "The period tile", pd.DataFrame(rows, columns=columns))

    rows = []
    for run in results.of(zero_shot).itertuples():
        point = (run.model, run.window, run.horizon)
        theirs = published.ZERO_SHOT[run.dataset] if point == published.ZERO_SHOT_POINT else np.nan
        apart = round(100 * (run.mse / theirs - 1), 1)
        rows.append([run.dataset, *point, round(run.mse, 3), theirs, apart])
    columns = ["dataset", "model", "window", "horizon", "MSE", "paper's MSE", "apart, %"]
    report.table("zero-shot", "Zero-shot models", pd.DataFrame(rows, columns=columns))


def _benchmark_pairs(results: Results) -> pd.DataFrame:
    """Every arm against every plain backbone that shares its operating point."""
    runs = results.of(on_benchmark)
    pairs = [paired(runs, ["dataset"])]
    if not runs.empty:
        plain = runs[runs["arm"] == "plain"].rename(columns={"mse": "base"})
        plain = plain[["dataset", "network", "window", "horizon", "seed", "base"]]
        untrained = results.of(tiled), results.of(zero_shot).rename(columns={"model": "arm"})
        pairs += [with_change(arms.merge(plain)) for arms in untrained if not arms.empty]
    return pd.concat(pairs, ignore_index=True)


def _benchmarks(report: Report, pairs: pd.DataFrame, statistics: pd.DataFrame) -> None:
    starved = pairs[(pairs["window"] == STARVED_WINDOW) & ~pairs["dataset"].isin(RETAIL)]
    rows = [
        {"dataset": name, "arm": arm} | mean_change(own)
        for (name, arm), own in starved.groupby(["dataset", "arm"])
    ]
    report.table("starved", "Every arm at a window of 12", pd.DataFrame(rows), CHANGE)
    keys = ["dataset", "network", "horizon"]
    table = starved.pivot_table("change", keys, "arm").round(1)
    table.insert(0, "plain MSE", starved.groupby(keys)["base"].mean().astype(float).round(3))
    report.table("starved-cells", "The same, by cell", table.reset_index(), CHANGE)

    # A sweep compares like with like: only the cells that were run at the most windows.
    points = pairs[pairs["dataset"].isin(CALENDAR_LAGS)]
    cell = [*keys, "arm"]
    windows = points.groupby(cell)["window"].transform("nunique")
    most = windows.groupby([points["dataset"], points["arm"]]).transform("max")
    swept = points[(windows == most) & (most > 1)]
    if swept.empty:
        return
    swept = swept.groupby(["arm", "dataset", "window"], as_index=False)["change"].mean()
    table = swept.pivot(index=["arm", "dataset"], columns="window", values="change").round(1)
    report.table("sweep", "The window sweep", table.add_prefix("S = ").reset_index(), CHANGE)
    mapped = swept[swept["arm"].isin([TILES[0], "SPM"])].merge(statistics, on="dataset")
    if not mapped.empty:
        report.figure("regime-map", "The regime map", figures.regime_map(mapped))


def _synthetic(report: Report, results: Results) -> None:
    found = boundaries(paired(results.of(on_cross), ["design", "period"]))
    rows = [
        dict(zip(("design", "network", "rate"), point, strict=True))
        | {
            "(H, L) pairs": len(own),
            "with a boundary": own["boundary"].count(),
            "correlation with L": correlation(own, "boundary", "period"),
            "with H": correlation(own, "boundary", "horizon"),
            "median deepest change, %": round(own["deepest"].median(), 1),
            "median plain MSE at S = L": round(own["plain MSE at S = L"].median(), 3),
        }
        for point, own in found.groupby(["design", "network", "rate"])
    ]
    note = "The paper has +0.71 with L and -0.23 with H; without phase, -0.25 with L."
    report.table("cross", "The synthetic cross", pd.DataFrame(rows), note)
    report.table("boundaries", "Its boundaries", found)
    if found["boundary"].count():
        report.figure("regime-boundary", "The boundary", figures.boundary_plot(found))

    pairs = paired(results.of(on_diluted), ["period", "share"])
    if not pairs.empty:
        means = pairs.groupby(["period", "share"], as_index=False)[["concentration", "change"]]
        note = (
            f"Pearson r is {correlation(pairs, 'concentration', 'change')} over {len(pairs)} "
            "pairs. The paper has -0.93."
        )
        report.table("concentration", "The concentration sweep", means.mean().round(2), note)


def _diagnostic(report: Report, known: pd.DataFrame, held_out: pd.DataFrame) -> None:
    note = "The paper has 0.76 for ADF + OOV, 0.69 for the majority and 0.57 for the others."
    report.table("diagnostic", "Leave one data set out", diagnostic.leave_one_out(known), note)
    if not known.empty:
        rows = [
            {
                "dataset": name,
                "cells": len(own),
                "SPM helped": int((own["change"] < 0).sum()),
                **{
                    f"{rule} right": int(diagnostic.is_right(rule, known, own).sum())
                    for rule in (diagnostic.PAPERS_RULE, diagnostic.MAJORITY)
                },
            }
            for name, own in held_out.groupby("dataset")
        ]
        report.table("held-out", "The frozen rule on held-out sets", pd.DataFrame(rows))


def _retail(report: Report, results: Results, known: pd.DataFrame, pairs: pd.DataFrame) -> None:
    copies = results.of(retail_copy).itertuples()
    series = pd.DataFrame(one | {"dataset": run.dataset} for run in copies for one in run.series)
    if series.empty:
        return
    helped = series["change"] < 0
    row = {
        "series": len(series),
        "copy helped": int(helped.sum()),
        "concentration's AUC": diagnostic.auc(helped, series["concentration"]),
        "its Spearman": correlation(series, "concentration", "change", "spearman"),
    }
    if not known.empty:
        chance = diagnostic.chance_of_help(diagnostic.PAPERS_RULE, known, series)
        row["ADF + OOV's AUC"] = diagnostic.auc(helped, chance)
    note = "A weekly tile against a five-day mean. The paper has 0.97, -0.57 and 0.31."
    report.table("m5", "M5", pd.DataFrame([row]), note)

    rows, aggregates = [], series[series["dataset"] == RETAIL[0]]
    for window, own in pairs[pairs["dataset"] == RETAIL[0]].groupby("window"):
        spm, plain = (np.mean(own[name].tolist(), 0) for name in ("channel_mse", "channel_base"))
        changes = aggregates.assign(change=(100 * (spm / plain - 1))[aggregates["channel"]])
        rank = correlation(changes, "concentration", "change", "spearman")
        rows.append([window, round(own["change"].mean(), 1), rank])
    columns = ["window", "change %", "Spearman with concentration"]
    report.table("m5-trained", "SPM on M5's aggregates", pd.DataFrame(rows, columns=columns))


def _payoff(report: Report, results: Results) -> None:
    series = payoff_tables.series_gains(results.of(payoff))
    if not series.empty:
        note = "Median gain in CRPS over the frozen backbone, in percent. Positive helps."
        report.table("payoff", "Gains by verdict", payoff_tables.by_verdict(series), note)
        report.table("payoff-sets", "Gains by set", payoff_tables.by_set(series), note)
        report.table("payoff-statistics", "Gains by statistic", payoff_tables.by_statistic(series))
