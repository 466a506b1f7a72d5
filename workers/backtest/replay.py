"""Feed a private service its history, fit once, then ask questions as the readings arrive."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from app.correction.corrector import METHODS
from app.correction.scoring import spread
from app.correction.tile import tile
from app.errors import InvalidInput
from app.formats.calendars import on_calendar
from app.formats.dataset import Dataset
from app.formats.destination import TEST_SHARE, USUAL_HORIZON
from app.service import calibrating, catalog, forecasting, observe, settle
from app.service.answers import Forecast
from app.service.core import Service
from app.service.predicting import Prediction
from app.service.spec import Spec, parse_spec
from app.service.targets import ForecastRequest
from app.settings import Settings
from app.store.database import chunked
from app.timeline import DAY, MONTH
from workers.backtest.advice import Fitted, counted, data_notes, frozen_advice
from workers.backtest.outcome import Backtest
from workers.backtest.rival import Rival
from workers.backtest.stream import Stream
from workers.fit import fit
from workers.training.examples import Progress

NAME = "backtest"
# A live collection is calibrated at every step. A long replay would spend most of its time on that.
MOST_CALIBRATIONS = 150
FIT_SHARE = 0.8
SERIES_A_REQUEST = 64  # within a request's limits at any horizon
RECENT_HORIZONS = 2
SEASONS = (DAY, 7 * DAY, 12 * MONTH)

Asked = dict[tuple[str, int], list[Forecast]]  # by series and moment, one for each method


@dataclass(frozen=True)
class Plan:
    backbone: str | None = None
    context: int = 512
    horizon: int = USUAL_HORIZON
    test_start: float | None = None  # Unix seconds
    timezone: str = "UTC"
    windows: int = 1500
    memory_cap: int = 50_000
    test_share: float = TEST_SHARE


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


def feed(service: Service, stream: Stream, until: float) -> None:
    for segments in stream.until(until):
        observe.add_readings(service, NAME, segments)


def backtest(
    dataset: Dataset, plan: Plan, settings: Settings, progress: Progress, rival: Rival | None = None
) -> Backtest:
    """A rival's cutoffs are the origins, and the fit sees nothing after the first of them."""
    spec = spec_for(dataset, plan)
    if rival:
        stream, questions = Stream(dataset, int(rival.moments.min()) / 1000), rival.questions()
    else:
        stream = Stream(dataset, plan.test_start, plan.test_share, timezone=plan.timezone)
        questions = stream.questions(
            step=spec.step, horizon=spec.horizon, most_windows=plan.windows
        )
    with private_service(settings) as service:
        catalog.put_collection(service, NAME, spec)
        feed(service, stream, stream.cut)
        fitted = fit(service, NAME, lambda done: progress(FIT_SHARE * done))["corrector"]
        asked: Asked = {}
        for count, (moment, names) in enumerate(questions):
            feed(service, stream, moment)
            while settle.settle(service, NAME):
                pass
            if count % math.ceil(len(questions) / MOST_CALIBRATIONS) == 0:
                calibrating.calibrate(service, NAME)
            asked |= {(name, moment): forecasts for name, forecasts in _ask(service, names)}
            progress(FIT_SHARE + (1 - FIT_SHARE) * count / len(questions))
        feed(service, stream, math.inf)
        result = _collect(service, stream, asked, fitted, rival)
    return replace(result, notes=_notes(result, dataset, stream))


def _ask(service: Service, names: list[str]) -> Iterator[tuple[str, list[Forecast]]]:
    """Each series' forecast by every method. Only `auto` is stored, and learned from."""
    with service.reading(NAME) as (_, collection):
        service.learned(collection, fresh=True)
    for some in chunked(names, SERIES_A_REQUEST):
        requests = [ForecastRequest(some, method=name, store=name == "auto") for name in METHODS]
        predictions = forecasting.forecast(service, NAME, requests).predictions
        for name, *results in zip(some, *predictions, strict=True):
            forecasts = [result.forecast for result in results if isinstance(result, Prediction)]
            if len(forecasts) == len(METHODS):
                yield name, forecasts


def _collect(
    service: Service, stream: Stream, asked: Asked, fitted: Fitted, rival: Rival | None
) -> Backtest:
    kept, recent, truths, seasonal = [], [], [], []
    unforecast = np.isnan(rival.at(list(asked)).point) if rival else None
    with service.reading(NAME) as (connection, collection):
        frame = collection.frame
        season = next(round(each / frame.step) for each in SEASONS if each >= 2 * frame.step)
        past = max(frame.lookback, season)
        for place, (window, forecasts) in enumerate(asked.items()):
            series, origin = forecasts[0].series, forecasts[0].origin
            if series is None:
                continue
            record = collection.record(connection, series, origin - past, origin + frame.horizon)
            history, truth = record[:past], record[past:].copy()
            if unforecast is not None:
                truth[unforecast[place]] = np.nan
            if not np.isnan(truth).all():
                kept.append(window)
                recent.append(history[-RECENT_HORIZONS * frame.horizon :].copy())
                truths.append(truth)
                seasonal.append(tile(history, season, frame.horizon))
    if not kept:
        raise InvalidInput("No window after the test's start has both a context and an outcome.")
    names, served = [name for name, _ in kept], [asked[window][0] for window in kept]
    spreads = {name: _spread(service, name) for name in set(names)}
    persistence = np.repeat([[f.facts["last"]] for f in served], frame.horizon, axis=1)
    starts = np.array([f.start for f in served])
    for name in spreads:
        own, zone = np.array(names, object) == name, collection.spec.timezone
        moments = on_calendar(starts[own], readings=stream.times[name], step=frame.step, zone=zone)
        starts[own] = moments - stream.shifts[name] // 1000
    return Backtest(
        spec=collection.spec,
        fitted=fitted,
        series=names,
        starts=starts,
        recent=np.array(recent),
        truth=np.array(truths),
        scales=np.array([spreads[name] for name in names]),
        forecasts={name: [asked[window][i] for window in kept] for i, name in enumerate(METHODS)},
        baselines={
            "persistence": persistence,
            "seasonal naive": np.where(np.isnan(seasonal), persistence, seasonal),
        },
        rival=rival and rival.at(kept),
        notes=[],
    )


def _spread(service: Service, name: str) -> float:
    return spread(catalog.get_readings(service, NAME, name, last=1_000_000)["values"])


def _notes(result: Backtest, dataset: Dataset, stream: Stream) -> list[str]:
    learned = {name: int(times.searchsorted(stream.cut)) for name, times in stream.times.items()}
    notes = data_notes(dataset)
    if result.choice == "frozen" and not result.is_constant:
        later = max(len(times) - learned[name] for name, times in stream.times.items())
        notes += frozen_advice(result.fitted, result.spec, max(learned.values()), tested=later)
    tested, total = set(result.series), len(learned)
    if len(tested) < total:
        ended = sum(learned[name] == len(times) for name, times in stream.times.items())
        why = f", and {ended:,} ended before the test began" if ended else ""
        notes.append(f"Only {len(tested):,} of the {total:,} series were tested{why}.")
    if unseen := sum(not learned[name] for name in tested):
        notes.append(
            f"{unseen:,} of the tested series began after the test did, so the fit saw none of "
            "their history. Backtest series from different periods apart, or move --test-start."
        )
    if flat := {name for name, own in zip(result.series, result.scales, strict=True) if not own}:
        notes.append(f"Gains leave out the series that never change: {len(flat):,} here.")
    if cold := sum(f.facts["status"] == "warming_up" for f in result.forecasts["auto"]):
        notes.append(f"{counted(cold, 'forecast')} had very few readings to go on (warming_up).")
    return notes
