"""The arms that copy: the period, best-lag and periodogram tiles, and the copy on M5."""

import numpy as np

from app.arrays import Floats, Ints
from app.correction.periods import best_lag
from app.correction.tile import tile
from workers.studies.cells import Result
from workers.studies.regime.data import load_benchmark
from workers.studies.regime.spectra import STARVED_WINDOW, peak_period, screens
from workers.studies.study import Study

CALENDAR_LAGS = {
    "ETTh1": 24,
    "ETTh2": 24,
    "ETTm1": 96,
    "ETTm2": 96,
    "Weather": 144,
    "ECL": 168,
    "Traffic": 168,
}
TILES = ("period tile", "best-lag tile", "periodogram tile")
RETAIL_WINDOW, WEEK = 5, 7


def tile_errors(values: Floats, origins: Ints, lag: int, horizon: int, first_row: int) -> Floats:
    """One channel's errors [origin, horizon]. No row before `first_row` is copied."""
    # Tiling the offsets tells which rows the service would copy, for all origins at once.
    back = tile(np.arange(-lag, 0.0), lag, horizon).astype(np.int64)
    copied = values[np.maximum(origins[:, None] + back, first_row)]
    return copied - values[origins[:, None] + np.arange(horizon)]


def tiled(study: Study, *, dataset: str, arm: str, horizon: int) -> Result:
    record = load_benchmark(study.data, dataset)
    origins = record.origins(STARVED_WINDOW, horizon)[2]
    # The paper's tables are met only if its period tile never reads before its first test window.
    first_row = record.test_start - STARVED_WINDOW if arm == TILES[0] else 0
    scores = []
    for values in record.values:
        lag = CALENDAR_LAGS[dataset]
        if arm == "best-lag tile":
            lag = best_lag(values[record.train_end : record.test_start], horizon) or lag
        elif arm == "periodogram tile":
            lag = peak_period(values[: record.train_end]) or lag
        error = tile_errors(values, origins, lag, horizon, first_row)
        scores.append([(error**2).mean(), np.abs(error).mean()])
    mse, mae = np.mean(scores, axis=0).tolist()
    return {"mse": mse, "mae": mae, "windows": len(origins)}


def retail_copy(study: Study, *, dataset: str) -> Result:
    """Each series' screen, and its MSE change from a weekly tile over a five-day mean."""
    record = load_benchmark(study.data, dataset)
    origins = record.origins(RETAIL_WINDOW, WEEK)[2]
    means = record.cut(origins - RETAIL_WINDOW, RETAIL_WINDOW).mean(axis=2, keepdims=True)
    plain = ((record.cut(origins, WEEK) - means) ** 2).mean(axis=(0, 2))
    series = []
    for channel, found in enumerate(screens(record, None)):
        if found and found.adf_p is not None and plain[channel] > 1e-12:
            copied = (tile_errors(record.values[channel], origins, WEEK, WEEK, 0) ** 2).mean()
            change = 100 * (copied / plain[channel] - 1)
            series.append(vars(found) | {"explanation": None, "channel": channel, "change": change})
    return {"series": series}
