"""A backbone's CPU path beside its maker's stock code: speed, and the change in CRPS.

    python -m benchmarks.backbones --data DIR [--backbone amazon/chronos-2] [--threads 2]

The two take turns, so a busy spell slows both. Exits with 1 when a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from chronos import BaseChronosPipeline
from platformdirs import user_cache_path

from app.arrays import Floats
from app.backbones.checkpoint import Checkpoint, find_checkpoint
from app.backbones.forecaster import Forecaster
from app.backbones.registry import family_of, load_backbone
from app.correction.quantiles import DECILE_ROWS, DECILES, pinball
from benchmarks.data import STANDARD_SETS, Windows, load_set, sample_windows

HORIZON, ROUNDS = 64, 3
# Name: windows a call, callers at once, and how many times faster than stock we must be.
LOADS = {
    "one window": (1, 1, 3),
    "batches of 8": (8, 1, 2),
    "batches of 32": (32, 1, 2),
    "batches of 16, two callers": (16, 2, 2),
}
MOST_CRPS_RISE = 0.5

# Contexts [window, step] to deciles [window, 9, HORIZON].
Deciles = Callable[[Floats], Floats]


def stock_deciles(checkpoint: Checkpoint) -> Deciles:
    if "chronos_config" not in checkpoint.config:
        family = family_of(checkpoint)
        stock = Forecaster("stock", family, family.stock(checkpoint.folder(), "cpu"))
        return lambda contexts: stock.forecast(contexts, HORIZON)[:, DECILE_ROWS]
    pipeline = BaseChronosPipeline.from_pretrained(checkpoint.folder())

    def deciles(contexts: Floats) -> Floats:
        windows = list(torch.tensor(contexts, dtype=torch.float32))
        quantiles, _ = pipeline.predict_quantiles(windows, HORIZON, list(DECILES))
        return np.stack([own.reshape(HORIZON, -1).T for own in quantiles])

    return deciles


def seconds_a_window(deciles: Deciles, contexts: Floats, callers: int, seconds: float) -> float:
    """From each caller's median call over about `seconds`."""

    def call_repeatedly(_: int) -> float:
        times = [time.perf_counter()]
        while times[-1] < times[0] + seconds:
            deciles(contexts)
            times.append(time.perf_counter())
        return float(np.median(np.diff(times)))

    with ThreadPoolExecutor(callers) as pool:
        return 1 / sum(len(contexts) / each for each in pool.map(call_repeatedly, range(callers)))


def crps_of(deciles: Deciles, windows: Windows) -> Floats:
    """The mean CRPS, plain and in deviations of each series."""
    firsts = range(0, len(windows.contexts), 32)
    forecasts = np.vstack([deciles(windows.contexts[first : first + 32]) for first in firsts])
    each = 2 * np.nanmean(pinball(forecasts, windows.futures, DECILES), axis=(1, 2))
    return np.array([each.mean(), (each / windows.scales).mean()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of long Parquet sets")
    parser.add_argument("--sets", nargs="+", default=STANDARD_SETS)
    parser.add_argument("--backbone", default="amazon/chronos-bolt-small")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--windows", type=int, default=400, help="windows a set, for CRPS")
    parser.add_argument("--seconds", type=float, default=0.7, help="length of one timed turn")
    args = parser.parse_args()

    cache = user_cache_path("aftercast")
    load_backbone(args.backbone, cache_dir=cache, threads=args.threads)
    began = time.perf_counter()
    backbone = load_backbone(args.backbone, cache_dir=cache, threads=args.threads)
    print(f"{backbone.identity}, {args.threads} threads, context {args.context}")
    print(f"warm load {time.perf_counter() - began:.2f} s\n")
    torch.set_num_threads(args.threads)
    sides: list[Deciles] = [
        stock_deciles(find_checkpoint(args.backbone, cache)),
        lambda contexts: backbone.forecast(contexts, HORIZON)[:, DECILE_ROWS],
    ]

    short = []
    walks = np.random.default_rng(0).normal(size=(32, args.context)).cumsum(axis=1)
    print(f"{'ms a window (windows/s)':28}{'stock':>16}{'ours':>16}{'faster':>9}")
    for name, (size, callers, target) in LOADS.items():
        turns = [
            [seconds_a_window(side, walks[:size], callers, args.seconds) for side in sides]
            for _ in range(ROUNDS)
        ]
        stock, ours = np.median(turns, axis=0)
        cells = "".join(f"{f'{1e3 * each:.2f} ({1 / each:.0f})':>16}" for each in (stock, ours))
        print(f"{name:28}{cells}{stock / ours:8.1f}x", flush=True)
        if stock / ours < target:
            short.append(f"{name}: under {target}x")

    print(f"\n{'CRPS against stock':28}{'plain':>16}{'scaled':>16}")
    for name in args.sets:
        series = load_set(args.data, name)
        windows = sample_windows(series, args.windows, context=args.context, horizon=HORIZON)
        stock, ours = (crps_of(side, windows) for side in sides)
        rises = 100 * (ours / stock - 1)
        print(f"{name:28}{rises[0]:+15.2f}%{rises[1]:+15.2f}%", flush=True)
        if not (rises <= MOST_CRPS_RISE).all():
            short.append(f"{name}: CRPS rose by over {MOST_CRPS_RISE}%")
    for line in short:
        print("SHORT", line)
    sys.exit(bool(short))


if __name__ == "__main__":
    main()
