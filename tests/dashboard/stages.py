"""Collections in the states that the dashboard tells apart."""

from urllib.parse import urlencode

from app.service import jobs
from tests.scenes import HORIZON, ask, create, run_jobs, send, settle_all, stepped, wave

HISTORY = 500


def place(collection="c", **more):
    return f"/#/?{urlencode({'collection': collection, **more})}"


def glucose(length, **shape):
    return 130 + 50 * wave(length, **shape)


def fitted(service, *names, **settings):
    """The fake backbone misses the series' period, so a correction wins."""
    create(service, memory_cap=200, **settings)
    send(service, *(stepped(name, glucose(HISTORY)) for name in names))
    jobs.request_fit(service, "c")
    run_jobs(service)


def play(service, futures, **options):
    """Forecast each horizon of `futures`, which are by series, and then send its readings."""
    served = []
    for at in range(0, len(next(iter(futures.values()))), HORIZON):
        served.append(ask(service, *futures, **options))
        parts = (stepped(name, v[at : at + HORIZON], HISTORY + at) for name, v in futures.items())
        send(service, *parts)
    settle_all(service)
    return served


def same_wave(horizons):
    return glucose(HISTORY + horizons * HORIZON)[HISTORY:]
