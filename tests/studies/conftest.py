import numpy as np
import pandas as pd
import pytest

from app.settings import Settings
from tests.tiny_models import save_tiny_bolt
from workers.studies.race.trial import CGM_MEMORY, CGM_TARGET
from workers.studies.study import Options, Study


def waves(count, length, period, seed=0):
    random = np.random.default_rng(seed)
    phases = 2 * np.pi * (np.arange(length) / period + random.random((count, 1)))
    return 100 + 20 * np.sin(phases) + random.normal(size=(count, length))


def write_long(path, values, step, ids=None):
    path.parent.mkdir(exist_ok=True)
    times = pd.date_range("2024-01-01", periods=values.shape[1], freq=f"{step}s")
    ids = ids or [f"s{row}" for row in range(len(values))]
    columns = {"ds": np.tile(times, len(values)), "y": values.ravel()}
    pd.DataFrame({"unique_id": np.repeat(ids, len(times)), **columns}).to_parquet(path)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "benchmarks").mkdir()
    sizes = {"ETTh1": (1, 14_400), "Traffic": (2, 1500), "ILI": (2, 900), "M5": (4, 447)}
    for name, shape in sizes.items():
        values = waves(*shape, period=7 if name == "M5" else 24)
        values[3:] = np.random.default_rng(0).normal(size=shape[1])
        table = pd.DataFrame(values.T).add_prefix("c").assign(date=0)
        if name == "Traffic":
            table.to_csv(folder / "benchmarks" / "traffic.csv", index=False)
        else:
            table.to_parquet(folder / "benchmarks" / f"{name}.parquet")
    for seed, name in enumerate([CGM_TARGET, *CGM_MEMORY]):
        write_long(folder / name, waves(3, 1000, 96, seed), 900)
    ids = ["a_m00", "a_m01", "b_m00"]
    write_long(folder / "cloud" / "asd.parquet", waves(3, 1200, 50), 300, ids)
    gappy = 1000 * waves(2, 1100, 60)
    gappy[:, ::17] = np.nan
    write_long(folder / "cloud" / "=other.parquet", gappy, 60)
    return folder


@pytest.fixture(scope="session")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    backbone = str(save_tiny_bolt(folder / "bolt"))
    return Settings(backbone=backbone, cache_dir=folder, threads=1, precision="float32")


@pytest.fixture
def study(data, settings, tmp_path):
    return Study("smoke", data, tmp_path, settings, Options())
