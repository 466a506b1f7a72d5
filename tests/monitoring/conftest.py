import time

import pytest

from tests.scenes import START, STEP


@pytest.fixture
def clock(monkeypatch):
    """Stops the time of day at a number of steps after START."""

    def set_to(steps):
        monkeypatch.setattr(time, "time", lambda: START + steps * STEP)

    return set_to
