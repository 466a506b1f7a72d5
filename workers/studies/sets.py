"""Sets of series: long Parquet files, and GIFT-Eval's and LOTSA's Arrow folders."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from app.arrays import Floats
from app.errors import InvalidInput, NotFound
from app.timeline import DAY, place

# The part of an id that names the machine or system, in sets that have several metrics of each.
PARENTS = {"asd": r".*(?=_m\d+$)", "bizitobs_application": "", "bizitobs_l2c": ""}
# By the unit of a pandas frequency, in its old spelling or its new one.
UNIT_SECONDS = {"S": 1, "T": 60, "MIN": 60, "H": 3600, "D": DAY, "B": DAY, "W": 7 * DAY}
UNIT_SECONDS |= {"M": 30 * DAY, "Q": 91 * DAY, "A": 365 * DAY, "Y": 365 * DAY}


@dataclass(frozen=True)
class Series:
    subset: str
    parent: str  # shared by the channels of one multivariate series
    start: int  # Unix seconds
    step: int
    values: Floats  # one a step, NaN for gaps


def find_sets(folder: Path) -> list[Path]:
    arrow = {file.parent for file in folder.rglob("*.arrow")}
    return sorted([*folder.glob("*.parquet"), *arrow])


def load_set(data: Path, name: str, step: int | None = None) -> list[Series]:
    """`name` is a path within `data`. Without `step`, each Parquet series keeps its own."""
    path = data / name
    if not path.exists():
        raise NotFound(f"the data folder has no {name}")
    subset = name.partition("/")[2].removesuffix(".parquet") or name
    try:
        return list(_arrow(path, subset) if path.is_dir() else _parquet(path, subset, step))
    except (KeyError, ValueError, TypeError) as error:
        columns = "item_id, start, freq and target" if path.is_dir() else "unique_id, ds and y"
        raise InvalidInput(f"{name} cannot be read as {columns}: {error}") from error


def _parquet(path: Path, subset: str, step: int | None) -> Iterator[Series]:
    table = pd.read_parquet(path, columns=["unique_id", "ds", "y"]).dropna().sort_values("ds")
    for name, rows in table.groupby("unique_id", observed=True):
        times = rows["ds"].to_numpy("datetime64[s]").astype(np.int64)
        if len(times) < 2:
            continue
        own = step or max(round(np.median(np.diff(times))), 1)
        slots = place(times, own, known_times=times[:0], known_slots=times[:0])
        first = int(slots.min())
        with np.errstate(invalid="ignore"):
            values = np.bincount(slots - first, rows["y"]) / np.bincount(slots - first)
        parent = re.match(PARENTS.get(subset, ".*"), str(name))
        yield Series(subset, parent[0] if parent else str(name), first * own, own, values)


def _arrow(folder: Path, subset: str) -> Iterator[Series]:
    for file in sorted(folder.glob("*.arrow")):
        with pa.ipc.open_stream(file) as stream:
            table = stream.read_all().select(["item_id", "start", "freq", "target"])
        for item, start, frequency, target in zip(*table.columns, strict=True):
            seconds, step = int(pd.Timestamp(start.as_py()).timestamp()), _step(frequency.as_py())
            for values in np.atleast_2d(np.array(target.as_py(), np.float64)):
                yield Series(subset, str(item), seconds, step, values)


def _step(frequency: str) -> int:
    parts = re.match(r"(\d*)(MIN|[A-Z])", frequency.upper())
    if not parts:
        raise ValueError(f"unknown frequency '{frequency}'")
    return int(parts[1] or 1) * UNIT_SECONDS[parts[2]]
