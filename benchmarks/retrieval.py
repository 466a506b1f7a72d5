"""Fill a memory with real windows, then measure its size, its speed and the gain that it keeps.

    python -m benchmarks.retrieval --data DIR [--set cloud/asd] [--windows 1000000]

The gain is RACE-TF's in MSE on later windows, beside that of an exact search at full precision.
A backbone needs about an hour for a million windows, so unless `--backbone` names one, forecasts
come from a stand-in that decays from the last value to the context's mean.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from app.arrays import Floats, Ints
from app.backbones.registry import load_backbone
from app.correction.keys import KEYS
from app.correction.quantiles import LEVELS, MEDIAN
from app.correction.race import NEIGHBORS, weigh
from app.correction.windows import Frame, Neighbors, Queries, stack_contexts
from app.memory.memory import Memory
from workers.training.batches import at_most
from workers.training.examples import Examples
from workers.training.unstored import as_records

CONTEXT, HORIZON = 512, 64
CHUNK = 2048

Forecast = Callable[[Floats, int], Floats]


def decay_to_mean(contexts: Floats, horizon: int) -> Floats:
    mean = np.nanmean(contexts, axis=1, keepdims=True)
    median = mean + (contexts[:, -1:] - mean) * 0.95 ** np.arange(1, horizon + 1)
    return np.broadcast_to(median[:, None], (len(contexts), len(LEVELS), horizon))


class Windows:
    """A set's series, laid end to end. Each is on its own clock, which ends at 0 with its 90%."""

    def __init__(self, path: Path, forecast: Forecast) -> None:
        groups = pd.read_parquet(path).set_index("ds").groupby("unique_id", observed=True).y
        step = int(next(iter(groups))[1].index.to_series().diff().median().round("s").seconds)
        series = [y.resample(f"{step}s").mean().to_numpy(float) for _, y in groups]
        self.frame, self.forecast = Frame(step, CONTEXT, HORIZON), forecast
        self.values = np.concatenate(series)
        lengths = np.array([len(values) for values in series])
        self.starts = np.cumsum(lengths) - lengths
        self.cuts = self.starts + 9 * lengths // 10
        self.earlier = self._origins(self.starts + CONTEXT, self.cuts)
        self.later = self._origins(np.maximum(self.cuts, self.starts + CONTEXT), lengths.cumsum())

    def _origins(self, firsts: Ints, ends: Ints) -> Ints:
        spans = zip(firsts, ends - HORIZON + 1, strict=True)
        origins = np.concatenate([np.arange(*span) for span in spans])
        return origins[~np.isnan(self.values[origins - 1] + self.values[origins])]

    def at(self, origins: Ints) -> Examples:
        series = np.searchsorted(self.starts, origins, side="right") - 1
        histories = [self.values[origin - CONTEXT : origin] for origin in origins.tolist()]
        queries = Queries(
            self.frame,
            series,
            (origins - self.cuts[series]) * self.frame.step,
            ["UTC"] * len(origins),
            histories,
            self.forecast(stack_contexts(histories, CONTEXT), HORIZON),
            np.tile([-np.inf, np.inf], (len(origins), 1)),
        )
        return Examples(queries, self.values[origins[:, None] + np.arange(HORIZON)])


def as_neighbors(windows: Windows, origins: Ints, distance: Floats) -> Neighbors:
    records = [as_records(windows.at(row), row) for row in origins]
    return Neighbors(
        count=np.full(len(origins), NEIGHBORS),
        distance=distance,
        residual=np.stack([found.residual.astype(np.float32) for found in records]),
        deviation=np.stack([found.descriptors.deviation for found in records]),
        magnitude=np.stack([found.descriptors.magnitude for found in records]),
        series=np.stack([found.series for found in records]),
    )


def gain(examples: Examples, neighbors: Neighbors) -> float:
    error = examples.truth - examples.queries.frozen[:, MEDIAN]
    shift = weigh(examples.queries, neighbors).shift
    return float(100 * (1 - np.nanmean((error - shift) ** 2) / np.nanmean(error**2)))


def median_ms(memory: Memory, queries: Queries, key: str) -> float:
    seconds = []
    for row in np.arange(len(queries))[:, None]:
        query = queries.take(row)
        query.descriptors  # noqa: B018 (a request computes these once for all of its methods)
        began = time.perf_counter()
        memory.search(query, key=key, k=NEIGHBORS)
        seconds.append(time.perf_counter() - began)
    return float(1000 * np.median(seconds))


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--set", default="cloud/asd")
    parser.add_argument("--windows", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--backbone")
    args = parser.parse_args()

    forecast: Forecast = decay_to_mean
    if args.backbone:
        cache = user_cache_path("aftercast")
        forecast = load_backbone(args.backbone, cache_dir=cache, threads=2).forecast
    windows = Windows(args.data / f"{args.set}.parquet", forecast)
    tests = windows.at(at_most(windows.later, args.queries))
    origins = at_most(windows.earlier, args.windows)
    wanted = {key: KEYS[key](tests.queries.descriptors, windows.frame) for key in KEYS}
    exact = {key: faiss.ResultHeap(len(tests), NEIGHBORS) for key in KEYS}

    memory, adding = Memory(windows.frame), 0.0
    for ids in np.array_split(origins, len(origins) // CHUNK + 1):
        records = as_records(windows.at(ids), ids)
        began = time.perf_counter()
        memory.add(records)
        adding += time.perf_counter() - began
        for key, heap in exact.items():
            keys = KEYS[key](records.descriptors, windows.frame)
            distances, rows = faiss.knn(wanted[key], keys, min(NEIGHBORS, len(ids)))
            heap.add_result(distances, ids[rows].astype(np.int64))
    print(f"{len(memory):,} windows of {args.set} added in {adding:.1f} s")

    print("| Key | Index built | Search | With half illegal | Gain | Exact search's gain |")
    print("|---|---|---|---|---|---|")
    halfway = int(np.median(windows.at(at_most(origins, 500)).queries.origins))
    old = replace(tests.queries, origins=np.full(len(tests), halfway))
    for key, heap in exact.items():
        began = time.perf_counter()
        memory.warm(key)
        building = time.perf_counter() - began
        print(
            f"| {key} | {building:.1f} s | {median_ms(memory, tests.queries, key):.2f} ms",
            f"| {median_ms(memory, old, key):.2f} ms",
            f"| {gain(tests, memory.search(tests.queries, key=key, k=NEIGHBORS)):.2f}%",
            f"| {gain(tests, as_neighbors(windows, heap.I, heap.D)):.2f}% |",
        )
    print(f"Peak memory of the process, with the data set in it: {peak_mb():,.0f} MB")


if __name__ == "__main__":
    main()
