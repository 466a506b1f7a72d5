"""The long-horizon benchmarks and the synthetic series, split and scaled as the paper has them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from app.arrays import Floats, Ints
from app.errors import InvalidInput, NotFound

# The names that the standard CSV files go by, where they differ.
CSV_NAMES = {
    "Weather": "weather",
    "ECL": "electricity",
    "Traffic": "traffic",
    "Exchange": "exchange_rate",
    "ILI": "national_illness",
}
MOST_CHANNELS = {"ECL": 20, "Traffic": 20}
ETT_HOURS = (8640, 11_520, 14_400)
SYNTHETIC_ROWS, NOISE, MOTIFS = 10_000, 0.05, 4


@dataclass(frozen=True, eq=False)
class Record:
    values: Floats  # [channel, row]: z-scores under the train rows
    train_end: int
    test_start: int

    @classmethod
    def of(cls, values: Floats, ends: tuple[int, int] | None = None) -> Self:
        """Without `ends`, the first 70% of rows train and the last 20% test."""
        rows = values.shape[1]
        train_end, test_start = ends or (int(0.7 * rows), rows - int(0.2 * rows))
        train = values[:, :train_end]
        deviation = train.std(axis=1, keepdims=True)
        scores = (values - train.mean(axis=1, keepdims=True)) / np.where(deviation, deviation, 1)
        return cls(np.ascontiguousarray(scores), train_end, test_start)

    @property
    def train(self) -> Floats:
        return self.values[:, : self.train_end]

    def origins(self, window: int, horizon: int) -> list[Ints]:
        """Of the train, validation and test windows. No future crosses into the next part."""
        edges = (window, self.train_end, self.test_start, self.values.shape[1])
        parts = [np.arange(edges[part], edges[part + 1] - horizon + 1) for part in range(3)]
        if not all(map(len, parts)):
            raise InvalidInput(f"{edges[-1]} rows are too few for horizon {horizon}")
        return parts

    def cut(self, starts: Ints, length: int) -> Floats:
        """[window, channel, length]."""
        return self.values[:, starts[:, None] + np.arange(length)].swapaxes(0, 1)


def benchmark_path(data: Path, name: str) -> Path:
    """Where the set is, or where it should be."""
    files = (f"{name}.parquet", f"{name}.csv", f"{CSV_NAMES.get(name, name)}.csv")
    paths = [data / "benchmarks" / file for file in files]
    return next(filter(Path.is_file, paths), paths[0])


def load_benchmark(data: Path, name: str) -> Record:
    path = benchmark_path(data, name)
    if not path.is_file():
        raise NotFound(f"benchmarks/ has no {name}")
    return _read(path, name, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read(path: Path, name: str, _modified: int) -> Record:
    try:
        table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
        values = table.drop(columns="date").to_numpy(float).T[: MOST_CHANNELS.get(name)]
    except (KeyError, ValueError) as error:
        raise InvalidInput(f"{path.name} is not a `date` column and numbers: {error}") from error
    if not (values.size and np.isfinite(values).all()):
        raise InvalidInput(f"{path.name} has empty values")
    if not name.startswith("ETT"):
        return Record.of(values)
    train_end, test_start, end = (hours * (4 if "m" in name else 1) for hours in ETT_HOURS)
    if values.shape[1] < end:
        raise InvalidInput(f"{path.name} has {values.shape[1]} rows, and its splits need {end}")
    return Record.of(values[:, :end], (train_end, test_start))


def waveform(period: int, random: np.random.Generator) -> Floats:
    """One smooth cycle of unit variance. Longer periods have more harmonics."""
    harmonics = np.arange(1, max(2, period // 4) + 1)[:, None]
    phases = random.uniform(0, 2 * np.pi, harmonics.shape)
    waves = np.cos(2 * np.pi * harmonics * np.arange(period) / period + phases)
    cycle = (random.normal(0, 1 / harmonics) * waves).sum(axis=0)
    return cycle / cycle.std()


def synthetic(design: str, period: int, seed: int) -> Record:
    """A `smooth` cycle, or `motifs` of its length at random times, which leave no phase to find."""
    random = np.random.default_rng([period, seed])
    if design == "smooth":
        signal = np.resize(waveform(period, random), SYNTHETIC_ROWS)
    else:
        motifs = [waveform(period, random) for _ in range(MOTIFS)]
        pieces = [
            np.pad(motifs[random.integers(MOTIFS)], (int(random.integers(2 * period)), 0))
            for _ in range(SYNTHETIC_ROWS // period + 1)
        ]
        signal = np.concatenate(pieces)[:SYNTHETIC_ROWS]
    return Record.of((signal + random.normal(0, NOISE, SYNTHETIC_ROWS))[None])


def diluted(period: int, share: float, seed: int) -> Record:
    """A fixed cycle that carries `share` of the variance. The seed changes only the noise."""
    cycle = np.resize(waveform(period, np.random.default_rng(period)), SYNTHETIC_ROWS)
    noise = np.random.default_rng(seed).normal(size=SYNTHETIC_ROWS)
    return Record.of((share**0.5 * cycle + (1 - share) ** 0.5 * noise)[None])
