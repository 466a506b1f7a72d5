"""A backtest's scores, a row for each window."""

from typing import Any

import numpy as np

from app.correction import scoring
from app.formats.calendars import time_column
from app.formats.exports import as_text_cell, encode
from workers.backtest.comparisons import deciding_losses
from workers.backtest.outcome import YOURS, Backtest
from workers.backtest.summary import marks_by_method


def export_windows(result: Backtest, format: str) -> bytes:
    served = result.forecasts["auto"]
    starts = time_column(result.starts, result.spec.step, result.spec.timezone)
    kinds = {"series": "text", "start": starts.type, "method": "text", "status": "text"}
    kinds |= {"steps": "whole"}
    columns: dict[str, Any] = {
        "series": [as_text_cell(name) if format == "csv" else name for name in result.series],
        "start": starts,
        "method": [forecast.method for forecast in served],
        "status": [
            "warming_up" if forecast.facts["status"] == "warming_up" else "ok"  # a replay is stale
            for forecast in served
        ],
        "steps": np.count_nonzero(~np.isnan(result.truth), axis=1),
        "scale": result.scales,
    }
    marks = marks_by_method(result)
    for name, point in result.points.items():
        error = point - result.truth
        losses = {"mae": np.abs(error), "mse": error**2}
        if name in result.forecasts:
            losses["crps"] = marks[name].crps
        prefix = name.replace(" ", "_").replace("-", "_")
        columns |= {f"{prefix}_{kind}": scoring.observed_mean(own) for kind, own in losses.items()}
    if result.rival and result.rival.quantiles:
        for name, scaled in zip(("auto", YOURS), deciding_losses(result), strict=True):
            columns[f"{name}_quantile"] = scaled * result.scales
    return b"".join(
        encode({name: kinds.get(name, "number") for name in columns}, [columns], format)
    )
