"""Readings that come late or from a wrong clock must not hide a low behind a status of `ok`."""

import time

import numpy as np
import pytest

from app.service import catalog
from app.service.segments import Segment
from tests.scenes import STEP, ask, create, send

YEAR_2000 = 946_684_800
NOW = 1_780_000_250


@pytest.fixture(autouse=True)
def ward(service, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    create(service, profile="cgm")


def readings(values, *, ending, source="sensor", also=()):
    """One a step, with the last `ending` steps from now. `also` are pairs of a time and a value."""
    times = NOW - 20 + STEP * (np.arange(1 - len(values), 1) + ending)
    times, values = np.array([*zip(times, values, strict=True), *also]).T
    return Segment("a", values.astype(float), times=(times * 1000).astype(int), source=source)


def outlook(service, query):
    forecast = ask(service, query)
    return forecast["status"], forecast["point"][0]


def newest(service, count):
    return catalog.get_readings(service, "c", "a", last=count)["values"].tolist()


def test_when_only_a_late_reading_is_sent_then_its_forecast_is_stale(service):
    send(service, readings([110] * 40, ending=-3), readings([72, 60], ending=0))
    assert outlook(service, readings([104], ending=-2)) == ("stale", 104)
    assert outlook(service, readings([60], ending=0)) == ("ok", 60)
    assert outlook(service, "a") == ("ok", 60)


def test_when_a_window_holds_a_stray_from_tomorrow_then_the_forecast_starts_now(service):
    window = readings([110] * 40 + [60], ending=0, also=[(NOW + 72_000, 100)])
    assert outlook(service, window) == ("ok", 60)
    assert outlook(service, readings([60], ending=0)) == ("ok", 60)


def test_when_the_newest_reading_is_a_little_ahead_then_a_late_one_is_still_stale(service):
    send(service, readings([110] * 40, ending=-1), readings([50], ending=1))
    assert outlook(service, readings([104], ending=0)) == ("stale", 104)


@pytest.mark.parametrize("resent", [0, 40])
def test_when_a_clock_jumps_ahead_then_the_reading_before_does_not_pass_for_it(service, resent):
    send(service, readings([110] * 40, ending=-1))
    jumped = readings([110] * resent, ending=-1, also=[(NOW + 3600, 50)])
    assert outlook(service, jumped) == ("stale", 50)


@pytest.mark.parametrize(("source", "slot"), [("sensor", 117), ("set right", 54)])
def test_when_a_fast_clock_is_set_right_then_forecasts_are_stale_until_it_catches_up(
    service, monkeypatch, source, slot
):
    send(service, readings([180] * 60, ending=9.2))
    assert outlook(service, readings([54], ending=0, source=source)) == ("stale", slot)
    monkeypatch.setattr(time, "time", lambda: NOW + 10 * STEP)
    assert outlook(service, readings([54], ending=10, source=source)) == ("ok", 54)


@pytest.mark.parametrize("source", ["old", "new"])
def test_when_a_sensor_dates_one_reading_tomorrow_then_no_rank_changes(service, source):
    send(service, readings([150] * 40, ending=-1, source="old"))
    send(service, readings([60] * 6, ending=-1, source="new"))
    send(service, readings([], ending=0, source=source, also=[(NOW + 72_000, 99)]))
    send(service, readings([150], ending=0, source="old"))
    assert outlook(service, readings([55], ending=0, source="new")) == ("ok", 55)
    assert newest(service, 8)[:-1] == [60] * 6 + [55]


@pytest.mark.parametrize("order", ["first", "together", "last"])
def test_when_a_new_sensor_dates_one_reading_years_back_then_it_still_wins(service, order):
    stray, new = [(YEAR_2000, 99)], {"ending": 0, "source": "new"}
    alone, rest = readings([], **new, also=stray), readings([60] * 6, **new)
    together = readings([60] * 6, **new, also=stray)
    send(service, readings([150] * 40, ending=0, source="old"))
    for segment in {"first": [alone, rest], "together": [together], "last": [rest, alone]}[order]:
        send(service, segment)
    assert newest(service, 7) == [150] + [60] * 6
