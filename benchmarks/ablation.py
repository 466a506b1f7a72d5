"""What each kind of the blend's evidence is worth: refit without it, and score later windows.

    python -m benchmarks.ablation --data FOLDER

The last tenth of every series is left untouched, for the results table. The tenth before it is
scored, and the rest is fitted on.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from app.arrays import Floats
from app.backbones.base import Backbone
from app.backbones.registry import load_backbone
from app.correction.blend import record
from app.correction.blend.evidence import EXPERTS, UNSCORED, Evidence, gather
from app.correction.blend.method import Blend
from app.correction.quantiles import MEDIAN, crps
from app.correction.windows import Frame, Queries, stack_contexts
from app.memory.memory import Memory
from app.settings import Settings
from benchmarks.data import STANDARD_SETS, Series, load_set
from workers.training.blend import propose_all, train_blend
from workers.training.examples import Examples, split_in_time
from workers.training.unstored import cut_examples

CONTEXT, HORIZON = 512, 64
MOST_SERIES, SCORED = 120, 1000
NEW_SERIES = 100  # slots
LEFT_OUT = {
    "nothing": (),
    "calendar": record.CALENDAR_EXPERTS,
    "levels": record.LEVEL_EXPERTS,
    "cycles": record.CYCLE_EXPERTS,
    "analogues": record.ANALOGUE_EXPERTS,
    "autoregressions": record.AUTOREGRESSIONS,
    "everything": EXPERTS[1:],
}


def varying_sample(folder: Path, name: str) -> list[Series]:
    series = [one for one in load_set(folder, name) if np.nanstd(one.values) > 0]
    return [series[i] for i in np.random.default_rng(0).permutation(len(series))[:MOST_SERIES]]


def draw(
    series: list[Series], begin: float, end: float, count: int, backbone: Backbone
) -> Examples:
    """Seeded windows whose futures lie between two shares of their series' length."""
    frame, places = Frame(series[0].step, CONTEXT, HORIZON), []
    for key, one in enumerate(series):
        first = max(int(begin * len(one.values)), CONTEXT)
        origins = np.arange(first, int(end * len(one.values)) - HORIZON + 1)
        origins = origins[~np.isnan(one.values[origins - 1] + one.values[origins])]
        places += [(key, origin) for origin in origins.tolist()]
    keys, slots = np.array(places)[np.random.default_rng(0).permutation(len(places))[:count]].T
    records, starts = [one.values for one in series], np.array([one.start for one in series])
    return cut_examples(frame, backbone, records, starts=starts, series=keys, slots=slots)


def gather_without(
    experts: tuple[str, ...], known: dict[bytes, Evidence], queries: Queries
) -> Evidence:
    """These experts repeat the backbone, as they do when they have nothing to say."""
    key = queries.origins.tobytes() + queries.frozen[:, MEDIAN, 0].tobytes()
    if key not in known:
        known[key] = gather(queries)
    evidence, silent = known[key], np.isin(EXPERTS, experts)[:, None]
    return replace(
        evidence,
        samples=np.where(silent[..., None], evidence.samples[:, :1], evidence.samples),
        hindcasts=np.where(silent, UNSCORED, evidence.hindcasts),
    )


def just_begun(examples: Examples, backbone: Backbone) -> Examples:
    """The same windows, as if their series were new to the collection."""
    histories = [history[-NEW_SERIES:] for history in examples.queries.histories]
    frozen = backbone.forecast(stack_contexts(histories, CONTEXT), HORIZON).clip(0)
    return replace(examples, queries=replace(examples.queries, histories=histories, frozen=frozen))


def ablate(series: list[Series], windows: int, backbone: Backbone) -> Floats:
    """The gain in scaled CRPS over the backbone, in percent, as [old or new series, LEFT_OUT]."""
    examples = draw(series, 0, 0.8, windows, backbone)
    scored = draw(series, 0.8, 0.9, SCORED, backbone)
    memory, split = Memory(examples.queries.frame), split_in_time(examples.queries)
    scales = np.array([np.nanstd(one.values) for one in series])[scored.queries.series]
    cases = scored.queries, just_begun(scored, backbone).queries

    def loss(quantiles: Floats) -> float:
        return float(np.mean(np.nanmean(crps(quantiles, scored.truth), axis=1) / scales))

    gains = np.empty((len(cases), len(LEFT_OUT)))
    known: dict[bytes, Evidence] = {}
    for column, experts in enumerate(LEFT_OUT.values()):
        find = partial(gather_without, experts, known)
        trained = train_blend(examples, split, memory, lambda share: None, find)
        if trained is None:
            raise SystemExit(f"{windows} windows are too few to fit on")
        blend = cast(Blend, trained.method)
        for row, queries in enumerate(cases):
            quantiles = blend.weigh(queries, propose_all(blend.weights, queries, find)).quantiles
            gains[row, column] = 100 * (1 - loss(quantiles) / loss(queries.frozen))
    return gains


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--sets", nargs="+", default=STANDARD_SETS)
    parser.add_argument("--windows", type=int, default=4000, help="windows to fit on")
    args, settings = parser.parse_args(), Settings()
    backbone = load_backbone(settings.backbone, cache_dir=settings.cache_dir, threads=1)
    print("| Left out |", " | ".join(LEFT_OUT), "|")
    for name in args.sets:
        with threadpool_limits(1):
            gains = ablate(varying_sample(args.data, name), args.windows, backbone)
        for label, row in zip((name, f"{name}, new"), gains, strict=True):
            print(f"| {label} |", " | ".join(f"{gain:.1f}" for gain in row), "|", flush=True)


if __name__ == "__main__":
    main()
