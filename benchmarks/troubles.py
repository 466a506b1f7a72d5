"""How the blend copes with gaps and glitches: spoil real records, and score what truly followed.

    python -m benchmarks.troubles --data FOLDER

The windows are the ablation's, so the last tenth of every series is left untouched.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from app.arrays import Floats
from app.backbones.base import Backbone
from app.backbones.registry import load_backbone
from app.correction.blend.evidence import gather
from app.correction.blend.method import Blend
from app.correction.quantiles import crps
from app.correction.scoring import mark, summarise
from app.memory.memory import Memory
from app.service.correcting import WARM_READINGS
from app.settings import Settings
from benchmarks.ablation import HORIZON, draw, varying_sample
from benchmarks.data import Series
from workers.training.blend import propose_all, train_blend
from workers.training.examples import Examples, split_in_time

SETS = ("cgm/azt1d", "cgm/t1d_uom", "cloud/asd", "cloud/cluster_pools_cpu")
FITTED, SCORED, FIRST_STEPS = 3000, 300, 6
ALL_OLDER = 10**6


def scaled(history: Floats, *, slots: int, since: int, by: float = np.nan) -> Floats:
    """With so many slots multiplied, or blanked, before the newest `since`."""
    spoiled = history.copy()
    spoiled[-slots - since : -since or None] *= by
    return spoiled


TROUBLES: dict[str, Callable[[Floats], Floats]] = {
    "None": np.copy,
    "A new series with 48 readings": lambda history: history[-48:],
    "48 readings after a gap of 4,000": partial(scaled, slots=4000, since=48),
    "One reading after a gap of 24": partial(scaled, slots=24, since=1),
    "No reading for 24 slots": partial(scaled, slots=24, since=0),
    "One reading after two at 40%": partial(scaled, slots=2, since=1, by=0.4),
    "The level tripled 48 slots ago": partial(scaled, slots=ALL_OLDER, since=48, by=1 / 3),
}


def with_trouble(
    examples: Examples, spoil: Callable[[Floats], Floats], backbone: Backbone
) -> Examples:
    queries = replace(examples.queries, histories=list(map(spoil, examples.queries.histories)))
    warm = np.flatnonzero((~np.isnan(queries.contexts)).sum(axis=1) >= WARM_READINGS)
    queries = queries.take(warm)
    frozen = queries.bounded(backbone.forecast(queries.contexts, HORIZON))
    return Examples(replace(queries, frozen=frozen), examples.truth[warm])


def cells(series: list[Series], backbone: Backbone) -> list[str]:
    """For each of TROUBLES: the gains at first and overall, and the 80% band's coverage."""
    examples = draw(series, 0, 0.8, FITTED, backbone)
    memory, split = Memory(examples.queries.frame), split_in_time(examples.queries)
    trained = train_blend(examples, split, memory, lambda share: None)
    if trained is None:
        raise SystemExit("There are too few windows to fit on.")
    blend, later = cast(Blend, trained.method), draw(series, 0.8, 0.9, SCORED, backbone)
    scales, found = np.array([np.nanstd(one.values) for one in series]), []
    for spoil in TROUBLES.values():
        scored = with_trouble(later, spoil, backbone)
        queries, truth = scored.queries, scored.truth
        served = blend.weigh(queries, propose_all(blend.weights, queries, gather)).quantiles
        losses = crps(np.stack([served, queries.frozen]), truth) / scales[queries.series, None]
        means = (np.nanmean(losses[..., :steps], axis=(1, 2)) for steps in (FIRST_STEPS, HORIZON))
        gains = [f"{100 * (1 - own / frozen):.0f}" for own, frozen in means]
        found.append(f"{', '.join(gains)} ({summarise(mark(served, truth))['coverage80']:.0%})")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--sets", nargs="+", default=SETS)
    args, settings = parser.parse_args(), Settings()
    backbone = load_backbone(settings.backbone, cache_dir=settings.cache_dir, threads=1)
    with threadpool_limits(1):
        columns = [cells(varying_sample(args.data, name), backbone) for name in args.sets]
    for row in [("Trouble", *args.sets), *zip(TROUBLES, *columns, strict=True)]:
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
