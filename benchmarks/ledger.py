"""Uploaders that know what they were told is stored, and an audit of a store against that."""

import itertools
import threading
import time

import httpx
import numpy as np
from sqlalchemy import select

from app.correction.quantiles import MEDIAN
from app.store import blocks, tables
from app.store.database import Database
from app.store.packing import unpack_quantiles

START, STEP, CONTEXT, HORIZON = 1_000_000_200, 300, 32, 8
COLLECTION = "/v1/collections/audited"
SETTINGS = {"step": STEP, "context": CONTEXT, "horizon": HORIZON}
# An uploader fills one slot in four. That is too few for a window, so the windows are known.
SPACING = 4


class Uploader(threading.Thread):
    """Sends a reading a request, and repeats a request until it is acknowledged.

    Three unequal readings share a slot, so one that is lost or counted twice moves its mean.
    """

    def __init__(self, series: str, url: str) -> None:
        super().__init__(daemon=True)
        self.series, self._url = series, url
        self.acknowledged = self.repeats = 0
        self.pause = 0.2
        self.faults: list[str] = []
        self._finish = threading.Event()

    def run(self) -> None:
        with httpx.Client(base_url=self._url, timeout=60, trust_env=False) as client:
            for number in itertools.count():
                while not self._is_acknowledged(client, number):
                    self.repeats += 1
                    time.sleep(0.5)
                self.acknowledged += 1
                if self._finish.wait(self.pause):
                    return

    def finish(self) -> None:
        self._finish.set()
        self.join()

    def _is_acknowledged(self, client: httpx.Client, number: int) -> bool:
        slot, place = divmod(number, 3)
        moment = START + slot * SPACING * STEP + 100 + 40 * place
        reading = {"id": self.series, "timestamps": [moment], "values": [_value(number)]}
        try:
            answer = client.post(f"{COLLECTION}/readings", json={"series": [reading]})
        except httpx.TransportError:
            return False
        if answer.status_code not in (200, 503):
            self.faults.append(f"{self.series} was answered {answer.text}")
        return answer.status_code != 503

    def wrong_slots(self, client: httpx.Client) -> int:
        answer = client.get(f"{COLLECTION}/readings", params={"series": self.series})
        stored = answer.json().get("values", [])
        numbers = range(self.acknowledged)
        due = [np.mean([_value(n) for n in numbers[first : first + 3]]) for first in numbers[::3]]
        pairs = itertools.zip_longest(stored, due, fillvalue=np.nan)
        return sum(not np.isclose(found, wanted, rtol=0, atol=1e-6) for found, wanted in pairs)


def _value(number: int) -> float:
    return number // 3 + (0.0, 10.0, 50.0)[number % 3]


def history(number: int, windows: int) -> dict[str, object]:
    """A series that gives this many windows."""
    slots = np.arange(windows + CONTEXT + HORIZON - 1)
    values = np.sin(2 * np.pi * slots / 24) + np.random.default_rng(number).normal(
        0, 0.1, len(slots)
    )
    return {"id": f"history-{number}", "start": START, "values": values.tolist()}


def wrong_windows(database: Database) -> int:
    """The stored windows whose residual is not their readings less their forecast."""
    wrong = 0
    with database.read() as connection:
        complete = select(tables.windows).where(tables.windows.c.version.is_not(None))
        for row in connection.execute(complete).all():
            truth = blocks.read(connection, row.series_id, row.origin, row.last_slot + 1)
            due = (truth - unpack_quantiles(row.frozen)[MEDIAN]) / row.deviation
            found = np.frombuffer(row.residual, "<f4")
            wrong += not np.allclose(found, due, atol=0.01, equal_nan=True)
    return wrong
