"""Play the simulations into a service, much faster than the clock until they catch up with it."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

import numpy as np

from app.errors import AftercastError
from app.service import catalog, forecasting, jobs, observe
from app.service.core import Service
from app.service.segments import Segment
from app.service.spec import parse_spec
from app.service.targets import ForecastRequest
from app.timeline import DAY
from workers.demo.simulation import SIMULATIONS, SLOTS_A_DAY, STEP

logger = logging.getLogger(__name__)

# The store refuses readings from the future, so the play begins this many days ago.
HISTORY_DAYS, PLAYED_DAYS, LATER_DAYS = 14, 30, 30
TICK_SECONDS = 1


class Stream:
    def __init__(self, service: Service, name: str) -> None:
        self._service, self._name, simulation = service, name, SIMULATIONS[name]
        self._start = (time.time() // DAY - HISTORY_DAYS - PLAYED_DAYS) * DAY
        days = HISTORY_DAYS + PLAYED_DAYS + LATER_DAYS
        self._values, self._length, self._sent = simulation.draw(days), days * SLOTS_A_DAY, 0
        catalog.put_collection(service, name, parse_spec(simulation.settings))
        self._send_until(HISTORY_DAYS * SLOTS_A_DAY)
        # A backfill waits for writes to pause, and these never do.
        jobs.request_fit(service, name)

    def tick(self) -> None:
        """Send each series' next reading, and forecast from it as an app would."""
        now = int(time.time() - self._start) // STEP
        stop = min(self._sent + 1, now, self._length)
        if stop > self._sent:
            self._send_until(stop)
            live = [name for name, values in self._values.items() if not np.isnan(values[stop - 1])]
            forecasting.answer(self._service, self._name, [ForecastRequest(live)])

    def _send_until(self, stop: int) -> None:
        start = self._start + self._sent * STEP
        segments = [
            Segment(name, values[self._sent : stop], start=start)
            for name, values in self._values.items()
        ]
        observe.add_readings(self._service, self._name, segments)
        self._sent = stop


def _play(streams: list[Stream], stop: threading.Event) -> None:
    while not stop.wait(TICK_SECONDS):
        for stream in streams:
            try:
                stream.tick()
            except AftercastError as error:
                logger.warning("A simulation is waiting: %s", error)


@contextlib.contextmanager
def streaming(service: Service) -> Iterator[None]:
    """Create the simulated collections with their history, and keep them running meanwhile."""
    streams, stop = [Stream(service, name) for name in SIMULATIONS], threading.Event()
    thread = threading.Thread(target=_play, args=(streams, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
