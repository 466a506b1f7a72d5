"""Readings that come late or from a wrong clock must not hide a low behind a status of `ok`."""

import time

import numpy as np
import pytest

from app.service import catalog
from app.service.segments import Segment
from app.service.sources import MOST_SET_BACKS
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
    return Segment("a", values.astype(float), times=times * 1000, source=source)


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


@pytest.mark.parametrize("source", ["sensor", None])
@pytest.mark.parametrize("resent", [3, 60])
def test_when_a_fast_clock_is_set_right_then_true_readings_win(service, source, resent):
    send(service, readings([180] * 60, ending=9, source=source))
    assert outlook(service, readings([54] * resent, ending=0, source=source)) == ("ok", 54)
    assert newest(service, 12) == [54] * 3 + [180] * 9


def test_when_the_clock_catches_up_with_misdated_readings_then_none_is_trusted(
    service, monkeypatch
):
    send(service, readings([180] * 60, ending=4))
    for step in range(6):
        monkeypatch.setattr(time, "time", lambda step=step: NOW + step * STEP)
        assert outlook(service, readings([54], ending=step)) == ("ok", 54)
        assert outlook(service, "a") == (("stale", 180) if step < 4 else ("ok", 54))


def test_when_two_clocks_take_turns_under_one_name_then_sources_stay_few(service):
    for _ in range(MOST_SET_BACKS + 5):
        send(service, readings([180], ending=9), readings([54], ending=0))
    with service.reading("c") as (connection, collection):
        assert len(catalog.find_series(connection, collection, "a").sources) == MOST_SET_BACKS + 1


@pytest.mark.parametrize("order", ["first", "together", "last"])
def test_when_a_new_sensor_dates_one_reading_years_back_then_it_still_wins(service, order):
    stray, new = [(YEAR_2000, 99)], {"ending": 0, "source": "new"}
    alone, rest = readings([], **new, also=stray), readings([60] * 6, **new)
    together = readings([60] * 6, **new, also=stray)
    send(service, readings([150] * 40, ending=0, source="old"))
    for segment in {"first": [alone, rest], "together": [together], "last": [rest, alone]}[order]:
        send(service, segment)
    assert newest(service, 7) == [150] + [60] * 6
