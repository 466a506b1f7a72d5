"""One sensor's readings, sent in both forms and with clocks that disagree a little."""

import numpy as np
import pytest

from app.service import observe
from app.service.segments import Segment
from app.store import blocks
from tests.scenes import START, STEP, ask, create, send, stored, timed

JITTER = [1, -1, 2, -2, 0]


def window(form, first, last, offset):
    """Reading `k` has the value `k`."""
    numbers = np.arange(first, last + 1)
    seconds = numbers * STEP + offset + np.take(JITTER, numbers, mode="wrap")
    if form == "timestamps":
        return timed("a", seconds, numbers)
    return Segment("a", 1.0 * numbers, start=START + int(seconds[0]))


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize("offset", [5, 150, 240, 270, 295])
@pytest.mark.parametrize("forms", [("timestamps", "start"), ("start", "timestamps")])
def test_when_a_sensor_changes_form_then_no_reading_is_doubled_or_lost(
    service, forms, offset, length
):
    create(service)
    send(service, window(forms[0], 0, 4, offset))
    for k in range(5, 14):
        send(service, window(forms[k // 3 % 2], k + 1 - length, k, offset))
    assert stored(service, "a") == list(range(14))


def test_when_outcomes_come_between_the_forms_then_they_move_no_reading(service):
    create(service)
    send(service, window("timestamps", 0, 4, 290))
    outcome = observe.Outcome(ask(service, "a")["forecast_id"], np.array([5.0]))
    observe.add_outcomes(service, "c", [outcome])
    send(service, window("start", 3, 6, 290))
    assert stored(service, "a") == list(range(7))


def test_when_a_window_is_resent_with_new_jitter_then_it_revises_and_adds_no_samples(service):
    create(service)
    for attempt, jitter in enumerate(JITTER):
        send(service, timed("a", STEP * np.arange(3) + [100, 101, 99] + jitter, [1, 2, attempt]))
    assert stored(service, "a") == [1, 2, 4]
    with service.database.read() as connection:
        kept = blocks.load(connection, [blocks.key_of(1, START // STEP // blocks.BLOCK)])
    assert [len(block.samples) // blocks.SAMPLE.itemsize for block in kept.values()] == [3]


@pytest.mark.parametrize(
    "requests", [[[100], [101], [102]], [[100, 400], [115, 415], [130, 430]]], ids=["1s", "sharded"]
)
def test_when_scrapes_are_close_in_time_then_each_still_counts(service, requests):
    create(service)
    for value, seconds in zip([1, 2, 6], requests, strict=True):
        send(service, timed("a", seconds, [value] * len(seconds)))
    assert set(stored(service, "a")) == {3}
