"""A pretrained model on the same short windows: one of our backbones, or any command."""

import shlex
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.arrays import Floats
from app.backbones.base import Backbone
from app.correction.quantiles import MEDIAN
from app.errors import Unavailable
from workers.studies.cells import Result
from workers.studies.regime.data import load_benchmark
from workers.studies.study import Study

ROLL = 64


def zero_shot(
    study: Study, *, dataset: str, model: str, window: int, horizon: int, stride: int
) -> Result:
    record = load_benchmark(study.data, dataset)
    origins = record.origins(window, horizon)[2][::stride]
    contexts = record.cut(origins - window, window).reshape(-1, window)
    if command := study.options.forecasters.get(model):
        forecast, identity = by_command(command, contexts, horizon), model
    else:
        backbone = study.backbone(model)
        forecast, identity = rolled(backbone, contexts, horizon), backbone.identity
    error = forecast - record.cut(origins, horizon).reshape(-1, horizon)
    mse, mae = (error**2).mean(), np.abs(error).mean()
    return {"mse": mse, "mae": mae, "windows": len(origins), "identity": identity}


def rolled(backbone: Backbone, contexts: Floats, horizon: int) -> Floats:
    """Feed the point forecast back, as the paper does. The service rolls every quantile."""
    path = contexts
    for done in range(0, horizon, ROLL):
        path = np.hstack([path, backbone.forecast(path, min(ROLL, horizon - done))[:, MEDIAN]])
    return path[:, -horizon:]


def by_command(command: str, contexts: Floats, horizon: int) -> Floats:
    """Run `COMMAND contexts.npy HORIZON forecasts.npy`, which may live in another environment."""
    with TemporaryDirectory() as folder:
        asked, answered = Path(folder, "contexts.npy"), Path(folder, "forecasts.npy")
        np.save(asked, contexts)
        try:
            subprocess.run([*shlex.split(command), asked, str(horizon), answered], check=True)
            forecast = np.load(answered)
        except subprocess.CalledProcessError as error:
            raise Unavailable(f"the forecaster ended with status {error.returncode}") from error
        except (OSError, ValueError) as error:
            raise Unavailable(f"the forecaster gave no forecasts: {error}") from error
    if forecast.shape != (len(contexts), horizon) or not np.isfinite(forecast).all():
        raise Unavailable(f"the forecaster must give {len(contexts)} x {horizon} finite values")
    return forecast
