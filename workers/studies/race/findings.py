"""The RACE study's report, from whichever cells have been run."""

import numpy as np
import pandas as pd

from workers.studies.cells import Results
from workers.studies.race import figures
from workers.studies.race.claims import judge
from workers.studies.race.diagnostics import audit, insight, stage_times
from workers.studies.race.gains import Scores
from workers.studies.race.plan import BROAD, METHODS
from workers.studies.race.variants import ABLATIONS, MAIN
from workers.studies.report import Report
from workers.studies.study import Study
from workers.studies.windows import METRICS, SEED

GAIN = "Gain over the matched frozen base, in percent. Positive is better."
ABLATED = [*MAIN, *ABLATIONS, "CERR"]


def findings(study: Study, results: Results) -> Report:
    report, scores = Report(study, "RACE's evaluation"), Scores.of(results)
    if not scores.gains.empty:
        report.table("claims", "The paper's claims", judge(scores.gains, list(METHODS)))
        # With one subset, the two ways of averaging are one.
        several = [domain for domain, tested in scores.tested.items() if len(tested.counts) > 1]
        gains = scores.gains
        gains = gains[(gains["average"] == "windows") | gains["domain"].isin(several)]
        _main(report, scores, gains)
        _transfer(report, gains)
        _ablations(report, gains[gains["domain"] != BROAD])
        _subsets(report, scores.subset_gains)
        _insight(report, scores, results.of(insight))
    times = results.of(stage_times)
    columns = ["domain", "identity", "forecast", "search", "consensus", "gate"]
    note = "Median CPU milliseconds for one window alone."
    report.table("stages", "Time per stage", times.reindex(columns=columns).round(2), note)
    _audit(report, results.of(audit))
    return report


def _main(report: Report, scores: Scores, gains: pd.DataFrame) -> None:
    shown = gains[~gains["method"].isin([*ABLATIONS, "CERR", "transfer"])]
    text = [f"{row.gain:+.1f} ({row.low:+.1f}, {row.high:+.1f})" for row in shown.itertuples()]
    keys = ["domain", "average", "backbone", "method"]
    table = shown.assign(text=text).pivot(index=keys, columns="metric", values="text")
    note = f"{GAIN} Brackets are 95% bootstrap intervals over series. Every seed is {SEED}."
    report.table("main", "The main table", table[list(METRICS)].reset_index(), note)
    frozen = scores.runs[scores.runs["method"] == "frozen"].set_index(["domain", "backbone"])
    report.table("frozen", "The frozen bases", frozen[list(METRICS)].map(np.mean).reset_index())


def _transfer(report: Report, gains: pd.DataFrame) -> None:
    keys = ["domain", "average", "source", "backbone"]
    moved = gains[gains["method"] == "transfer"]
    if moved.empty:
        return
    table = moved.pivot(index=keys, columns="metric", values="gain")[list(METRICS)]
    table = table.assign(mean=table.mean(axis=1)).reset_index()
    for method in MAIN:
        own = gains[gains["method"] == method].groupby(["domain", "average", "backbone"])["gain"]
        table = table.join(own.mean().rename(f"own {method}"), ["domain", "average", "backbone"])
    note = f"{GAIN} `source` fitted the gate. The last three columns average the metrics."
    report.table("transfer", "Gate transfer", table.round(1), note)


def _ablations(report: Report, gains: pd.DataFrame) -> None:
    columns = {}
    for (domain, average), own in gains[gains["method"].isin(ABLATED)].groupby(
        ["domain", "average"]
    ):
        wide = own.pivot(index="method", columns=["metric", "backbone"], values="gain")
        # Every row averages the same backbones: those with the most ablations run.
        counts = wide.count()
        means = wide.loc[:, counts == counts.max()].T.groupby("metric").mean().T.dropna()
        title = f"{domain}, averaging {average} (backbones: {(counts == counts.max()).sum() // 3})"
        columns[title] = means[list(METRICS)].map("{:+.1f}".format).agg(" / ".join, axis=1)
    table = pd.DataFrame(columns).reindex(ABLATED).dropna(how="all").rename_axis("method")
    report.table("ablations", "Ablations", table.reset_index(), f"{GAIN} MSE / MAE / CRPS.")


def _subsets(report: Report, gains: pd.DataFrame) -> None:
    rows = [
        {"domain": domain, "subset": subset, "windows": own["windows"].iloc[0]}
        | own[list(METRICS)].mean().round(1).to_dict()
        | {"wins": (own[list(METRICS)] > 0).to_numpy().sum()}
        | {"losses": (own[list(METRICS)] < 0).to_numpy().sum()}
        for (domain, subset), own in gains.groupby(["domain", "subset"])
    ]
    note = f"{GAIN} Means over backbones. Wins and losses count backbones times metrics."
    report.table("subsets", "RACE by subset", pd.DataFrame(rows), note)


def _insight(report: Report, scores: Scores, insights: pd.DataFrame) -> None:
    runs, rows = scores.runs.to_dict("records"), []
    by_key = {(run["domain"], run["backbone"], run["method"]): run for run in runs}
    for one in insights.to_dict("records"):
        always, gated = (by_key.get((one["domain"], one["backbone"], method)) for method in MAIN)
        if always and gated:
            base, tested = gated["base_mse"], scores.tested[one["domain"]]
            one["precision"] = figures.precision(one["gate"], np.less(always["mse"], base))
            one["bins"] = figures.gain_by_bin(tested, gated["mse"], base)
            rows.append(one)
    if not rows:
        return
    table = [
        {name: one[name] for name in ("domain", "backbone")}
        | {f"agreement, {name}": share for name, share in one["agreement"].items()}
        | {"accepted": one["accepted"]}
        | {"precision at 20%": one["precision"][1], "at 100%": one["precision"][-1]}
        | {"gain, easiest fifth": one["bins"][0], "hardest": one["bins"][-1]}
        for one in rows
    ]
    report.table("evidence", "Evidence and the gate", pd.DataFrame(table).round(2))
    report.figure("race-evidence", "Evidence", figures.evidence_figure(pd.DataFrame(rows)))
    report.figure("race-examples", "Examples", figures.examples_figure(pd.DataFrame(rows)))


def _audit(report: Report, audits: pd.DataFrame) -> None:
    rows = [
        {"domain": run.domain, "backbone": run.backbone, "pool": run.pool} | part
        for run in audits.itertuples()
        for part in run.parts
    ]
    note = (
        "Futures outside the part, neighbours from outside the pool and unfinished windows of the "
        "query's own parent are leaks, and must be 0. The paper's rule allows the last column."
    )
    report.table("audit", "Windows and the leakage audit", pd.DataFrame(rows), note)
