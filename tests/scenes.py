"""Short ways to put a service into a state, and to ask it things."""

import numpy as np

from app.service import catalog, forecasting, observe, settle
from app.service.segments import Segment
from app.service.spec import Spec
from app.service.targets import ForecastRequest
from app.store import correctors
from workers.runner import run_next

START, STEP = 1_700_000_100, 300
CONTEXT, HORIZON = 32, 8


def wave(length, *, period=24, noise=0.05, seed=0):
    random = np.random.default_rng(seed)
    return np.sin(2 * np.pi * np.arange(length) / period) + random.normal(0, noise, length)


def create(service, name="c", **settings):
    spec = Spec.model_validate({"step": STEP, "context": CONTEXT, "horizon": HORIZON} | settings)
    return catalog.put_collection(service, name, spec)


def stepped(series, values, at=0, **more):
    return Segment(series, np.array(values, float), start=START + at * STEP, **more)


def timed(series, seconds, values, **more):
    """`seconds` count from START."""
    times = np.rint((START + np.array(seconds)) * 1000).astype(np.int64)
    return Segment(series, np.array(values, float), times=times, **more)


def send(service, *segments, name="c"):
    return observe.add_readings(service, name, segments)


def stored(service, series, name="c"):
    return catalog.get_readings(service, name, series)["values"].tolist()


def ask(service, *queries, name="c", **options):
    """The one forecast, or a list of several."""
    [answer] = forecasting.answer(service, name, [ForecastRequest(queries, **options)])
    for _, error in answer.errors:
        raise error
    return answer.forecasts[0] if len(queries) == 1 else answer.forecasts


def settle_all(service, name="c"):
    while settle.settle(service, name):
        pass


def windows_in_memory(service, name="c"):
    settle_all(service, name)
    return catalog.get_collection(service, name)["memory"]["windows"]


def run_jobs(service):
    while run_next(service):
        pass


def install(service, files):
    with service.writing("c") as (connection, collection):
        report = {"gate_from": None}
        correctors.install(
            connection, collection.id, files, report=report, erasures=0, newest_window=0
        )
