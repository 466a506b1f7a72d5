"""Feed a private service its history, fit once, then ask questions as the readings arrive."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.arrays import Floats, Ints
from app.correction.corrector import METHODS
from app.correction.tile import tile
from app.errors import InvalidInput
from app.formats.dataset import Dataset
from app.service import catalog, forecasting, observe, settle
from app.service.answers import Forecast
from app.service.core import Service
from app.service.predicting import Prediction
from app.service.spec import Spec, parse_spec
from app.service.targets import ForecastRequest
from app.settings import Settings
from app.timeline import DAY
from workers.backtest.stream import Stream
from workers.fit import fit
from workers.training.examples import Progress

NAME = "backtest"
MOST_MOMENTS = 400
CALIBRATE_EVERY = 10  # moments
FIT_SHARE = 0.8


@dataclass(frozen=True)
class Plan:
    backbone: str | None = None
    context: int = 512
    horizon: int = 64
    test_start: float | None = None  # Unix seconds
    timezone: str = "UTC"
    windows: int = 1500
    memory_cap: int = 50_000


@dataclass(frozen=True)
class Backtest:
    """Every list and array is by window."""

    spec: Spec
    choice: str  # what `auto` used
    series: list[str]
    starts: Ints  # Unix seconds, as in the data
    truth: Floats  # [window, horizon]
    scales: Floats  # each window's series' standard deviation
    forecasts: dict[str, list[Forecast]]  # by the method asked for
    baselines: dict[str, Floats]  # [window, horizon]


def spec_for(dataset: Dataset, plan: Plan) -> Spec:
    names = ("backbone", "context", "horizon", "timezone", "memory_cap")
    shape = {name: getattr(plan, name) for name in names}
    unit = dataset.unit if dataset.profile == "cgm" else None
    return parse_spec(shape | {"step": dataset.step, "profile": dataset.profile, "unit": unit})


@contextlib.contextmanager
def private_service(settings: Settings) -> Iterator[Service]:
    """A service on a store of its own, which is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        own = {"data_dir": Path(folder), "database_url": None, "redis_url": None}
        with contextlib.closing(Service(settings.model_copy(update=own))) as service:
            service.database.migrate()
            yield service


def backtest(dataset: Dataset, plan: Plan, settings: Settings, progress: Progress) -> Backtest:
    stream = Stream(dataset, plan.test_start)
    with private_service(settings) as service:
        catalog.put_collection(service, NAME, spec_for(dataset, plan))
        questions = stream.questions(
            step=dataset.step,
            horizon=plan.horizon,
            most_moments=MOST_MOMENTS,
            most_windows=plan.windows,
        )

        def advance(moment: float) -> None:
            for segments in stream.until(moment):
                observe.add_readings(service, NAME, segments)

        advance(stream.cut)
        report = fit(service, NAME, lambda done: progress(FIT_SHARE * done))["corrector"]
        asked: list[list[Forecast]] = []
        for count, (moment, names) in enumerate(questions):
            advance(moment)
            while settle.settle(service, NAME):
                pass
            if count % CALIBRATE_EVERY == 0:
                settle.calibrate(service, NAME)
            asked += _ask(service, names)
            progress(FIT_SHARE + (1 - FIT_SHARE) * count / len(questions))
        advance(math.inf)
        return _collect(service, stream, asked, report["method"] if report else "frozen")


def _ask(service: Service, names: list[str]) -> list[list[Forecast]]:
    """Each series' forecast by every method. Only `auto` is stored, and learned from."""
    with service.reading(NAME) as (_, collection):
        service.learned(collection, fresh=True)
    requests = [ForecastRequest(names, method=method, store=method == "auto") for method in METHODS]
    by_series = zip(*forecasting.forecast(service, NAME, requests).predictions, strict=True)
    answered = ([r.forecast for r in results if isinstance(r, Prediction)] for results in by_series)
    return [forecasts for forecasts in answered if len(forecasts) == len(METHODS)]


def _collect(
    service: Service, stream: Stream, asked: list[list[Forecast]], choice: str
) -> Backtest:
    kept, names, truths, scales, seasonal = [], [], [], [], []
    with service.reading(NAME) as (connection, collection):
        frame = collection.frame
        season = max((DAY if frame.step < DAY else 7 * DAY) // frame.step, 1)
        spreads: dict[str, float] = {}
        for forecasts in asked:
            series, origin = forecasts[0].series, forecasts[0].origin
            if series is None:
                continue
            past = max(frame.lookback, season)
            record = collection.record(connection, series, origin - past, origin + frame.horizon)
            if np.isnan(record[past:]).all():
                continue
            if series.name not in spreads:
                whole = catalog.get_readings(service, NAME, series.name, last=1_000_000)["values"]
                spreads[series.name] = float(whole.std())
            kept.append(forecasts)
            names.append(series.name)
            truths.append(record[past:])
            scales.append(spreads[series.name])
            seasonal.append(tile(record[:past], season, frame.horizon))
    if not kept:
        raise InvalidInput("No window after the test's start has both a context and an outcome.")
    last = np.array([forecasts[0].facts["last"] for forecasts in kept])
    persistence = np.repeat(last[:, None], frame.horizon, axis=1)
    return Backtest(
        collection.spec,
        choice,
        names,
        np.array(
            [f[0].start - stream.shifts[name] // 1000 for f, name in zip(kept, names, strict=True)]
        ),
        np.array(truths),
        np.array(scales),
        {method: [forecasts[i] for forecasts in kept] for i, method in enumerate(METHODS)},
        {
            "persistence": persistence,
            "seasonal naive": np.where(np.isnan(seasonal), persistence, seasonal),
        },
    )
