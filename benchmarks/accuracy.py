"""Backtest data sets through the serving code, and print one row for each.

    python -m benchmarks.accuracy --data DIR cgm/azt1d cloud/asd random-walks disks

A set is a Parquet file under the data folder, or one of `benchmarks.simulated`. `cgm/azt1d@3@14`
is the first 14 days of that set's series 3, alone in a collection, and `@0-11@2` the first 2 days
of a dozen series. `cloud/NAME:3600` is a set's hourly series, where it has several steps.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from app.formats.dataset import Dataset, SeriesReadings
from app.formats.files import read_paths
from app.formats.options import ReadOptions
from app.settings import Settings
from app.timeline import DAY
from benchmarks.simulated import SIMULATIONS, simulate
from workers.backtest.replay import Backtest, Plan, backtest
from workers.backtest.summary import marks_by_method, scaled_losses, summarise

MOST_SERIES, MOST_READINGS = 120, 13_000
# A series is judged alone once it has this many forecasts, and harmed if it lost this much.
JUDGED_FROM, HARM = 200, 0.05
# Hours of history that a straight line is fitted to. The best of them is the one to match.
LINE_SPANS = (6, 24, 72, 168)


def load(folder: Path, name: str) -> Dataset:
    if name in SIMULATIONS:
        return simulate(name)
    if "@" in name:
        name, places, days = name.split("@")
        dataset, ends = load(folder, name), [int(end) for end in places.split("-")]
        some = dataset.series[ends[0] : ends[-1] + 1]
        return replace(dataset, series=[first_days(series, int(days)) for series in some])
    name, _, own_step = name.partition(":")
    dataset = read_paths([folder / f"{name}.parquet"], ReadOptions())
    step = int(own_step or dataset.step)
    # A collection has one step, so series that are recorded at a very different one are left out.
    alike = [s for s in dataset.series if 100 * step < np.median(np.diff(s.times)) < 10_000 * step]
    dataset = replace(dataset, series=alike, step=step)
    chosen = np.sort(np.random.default_rng(0).permutation(len(dataset.series))[:MOST_SERIES])
    newest = slice(-MOST_READINGS, None)
    sample = [dataset.series[place] for place in chosen]
    series = [replace(s, times=s.times[newest], values=s.values[newest]) for s in sample]
    return replace(dataset, series=series)


def first_days(series: SeriesReadings, days: int) -> SeriesReadings:
    first = series.times < series.times[0] + days * 1000 * DAY
    return replace(series, times=series.times[first], values=series.values[first])


def harmed_series(result: Backtest) -> tuple[int, int]:
    marks = marks_by_method(result)
    _, member, counts = np.unique(result.series, return_inverse=True, return_counts=True)
    auto, frozen = (
        np.bincount(member, scaled_losses(result, marks[m])) for m in ("auto", "frozen")
    )
    judged = counts >= JUDGED_FROM
    return int((judged & (auto > (1 + HARM) * frozen)).sum()), int(judged.sum())


def against_lines(result: Backtest, dataset: Dataset) -> dict[str, float]:
    """Mean absolute errors at the last step, beside least-squares lines through recent history."""
    records = {series.id: series for series in dataset.series}
    steps = result.truth.shape[1]
    forecasts = {"auto": [f.served[len(f.served) // 2, -1] for f in result.forecasts["auto"]]}
    for span in LINE_SPANS:
        lines = forecasts[f"line over {span}"] = []
        for name, start in zip(result.series, result.starts, strict=True):
            past = records[name].values[records[name].times < 1000 * start][-span:]
            lines.append(np.polyval(np.polyfit(np.arange(-span, 0), past, 1), steps - 1))
    return {
        name: float(np.abs(own - result.truth[:, -1]).mean()) for name, own in forecasts.items()
    }


def row(name: str, summary: dict[str, Any]) -> str:
    frozen, race, auto = (summary["methods"][method] for method in ("frozen", "race", "auto"))

    def with_interval(score: str, form: str) -> str:
        low, high = auto[f"{score}_interval"] or (np.nan, np.nan)
        return f"{auto[score]:{form}} ({100 * low:.1f} to {100 * high:.1f})"

    cells = [
        name,
        summary["auto"],
        f"{frozen['scaled_crps']:.4f}",
        f"{race['gain']:+.1%}",
        with_interval("gain", "+.1%"),
        *(f"{1 - auto[loss] / frozen[loss]:+.1%}" for loss in ("crps", "mse")),
        *(with_interval(band, ".1%") for band in ("coverage80", "coverage98")),
        "{} of {}".format(*summary["harmed"]),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--backbone", default=Settings().backbone)
    parser.add_argument("--context", type=int, default=Plan.context)
    parser.add_argument("--windows", type=int, default=Plan.windows)
    parser.add_argument("--memory", type=int, default=Plan.memory_cap)
    parser.add_argument("--test-share", type=float, default=Plan.test_share)
    parser.add_argument("--out", type=Path, help="append each set's whole summary, as a JSON line")
    args = parser.parse_args()

    print(
        "| Set | auto | Frozen scaled CRPS | race | auto (95% interval) | CRPS | MSE "
        "| 80% band | 98% band | Series harmed |"
    )
    common = Plan(
        context=args.context,
        windows=args.windows,
        memory_cap=args.memory,
        test_share=args.test_share,
    )
    for name in args.sets:
        dataset = load(args.data, name)
        plan = replace(common, horizon=24) if name == "disks" else common
        result = backtest(dataset, plan, Settings(backbone=args.backbone), lambda _: None)
        summary = summarise(result) | {"set": name, "harmed": harmed_series(result)}
        print(row(name, summary), flush=True)
        if name == "disks":
            summary["errors_at_24_hours"] = against_lines(result, dataset)
            print(summary["errors_at_24_hours"])
        if args.out:
            with args.out.open("a") as lines:
                print(json.dumps(summary), file=lines)


if __name__ == "__main__":
    main()
