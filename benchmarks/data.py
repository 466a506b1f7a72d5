"""Long Parquet sets (`unique_id`, `ds`, `y`) as regular arrays, and windows drawn from them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from app.arrays import Floats

STANDARD_SETS = ("cgm/shanghai_t2dm", "cgm/azt1d", "cloud/asd", "cloud/bitbrains_rnd_cpu")


@dataclass(frozen=True)
class Series:
    """One value a step, with NaN for gaps. `start` and `step` are in seconds."""

    id: str
    start: int
    step: int
    values: Floats


@dataclass(frozen=True)
class Windows:
    contexts: Floats  # [window, context]
    futures: Floats  # [window, horizon]
    scales: Floats  # [window], the deviation of the window's series


def load_set(folder: Path, name: str) -> list[Series]:
    """The series of `folder/name.parquet`, on the set's commonest step."""
    groups = pd.read_parquet(folder / f"{name}.parquet").groupby("unique_id", observed=True)
    step = round(groups.ds.diff().mode()[0].total_seconds())
    grids = {
        str(key): rows.set_index("ds").y.resample(f"{step}s", origin="epoch").mean()
        for key, rows in groups
    }
    return [
        Series(key, int(grid.index[0].timestamp()), step, grid.to_numpy(float))
        for key, grid in grids.items()
    ]


def sample_windows(
    series: list[Series], count: int, *, context: int, horizon: int, seed: int = 0
) -> Windows:
    """Seeded windows with readings on both sides of the origin, from series that are not flat."""
    varying = [one.values for one in series if np.nanstd(one.values) > 0]
    origins = [np.flatnonzero(~np.isnan(values[:-1] + values[1:])) + 1 for values in varying]
    origins = [
        own[(own >= context) & (own + horizon <= len(values))]
        for own, values in zip(origins, varying, strict=True)
    ]
    owners = np.repeat(np.arange(len(varying)), [len(own) for own in origins])
    chosen = np.random.default_rng(seed).permutation(len(owners))[:count]
    picks = zip(owners[chosen], np.concatenate(origins)[chosen], strict=True)
    whole = np.stack([varying[owner][at - context : at + horizon] for owner, at in picks])
    scales = np.array([np.nanstd(values) for values in varying])
    return Windows(whole[:, :context], whole[:, context:], scales[owners[chosen]])
