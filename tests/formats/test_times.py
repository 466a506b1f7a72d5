from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import InvalidInput
from app.formats.durations import format_duration, parse_duration
from tests.formats.reading import MOMENTS, STAMPS, TIMES, VALUES, ms, only, read, table

SPELLINGS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S.000 UTC",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%dT%-H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%Y-%m-%d %I:%M %p",
    "%d.%m.%Y %H:%M",
    "%d.%m.%Y, %H:%M:%S",
    "%d/%m/%y %H:%M",
    "%m-%d-%Y %I:%M %p",
    "%-m/%-d/%Y %-I:%M:%S%P",
    "%d %b %Y %H:%M",
    "%B %d, %Y %I:%M %p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y%m%d%H%M%S",
    "%m/%d/%Y, %I:%M:%S.000 %p",
    "%b %d, %Y @ %H:%M:%S.000",
    "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
]


@given(
    st.sampled_from(SPELLINGS),
    st.lists(st.integers(0, 20 * 365 * 1440), min_size=1, max_size=8),
)
def test_when_times_are_spelled_any_known_way_then_they_read_back(spelling, minutes):
    moments = [datetime(2001, 1, 13, tzinfo=UTC) + timedelta(minutes=m) for m in {0, *minutes}]
    text = table(
        "time;y", [m.strftime(spelling) for m in moments], "1" * len(moments), separator=";"
    )
    assert only(read(text, step=60))[0] == sorted(m.timestamp() * 1000 for m in moments)


@pytest.mark.parametrize("scale", [1e-3, 1, 1000, 1_000_000])
def test_when_times_are_unix_numbers_then_their_size_gives_the_unit(scale):
    text = table("Timestamp [ms],y", [round(t * scale) for t in TIMES], VALUES)
    assert only(read(text, timezone="Asia/Tokyo")) == (TIMES, VALUES)


def test_when_times_are_spreadsheet_serial_numbers_then_they_are_dates():
    serials = [f"{t / 86_400_000 + 25_569:.7f}" for t in TIMES]
    assert only(read(table("date,y", serials, VALUES))) == (TIMES, VALUES)


def test_when_some_times_state_an_offset_then_the_zone_applies_to_the_others():
    stamps = [
        "2024-01-12T18:50:00-0500",
        "2024-01-13 00:55",
        "2024-01-13T00:00Z",
        "2024-01-13 1:05",
    ]
    assert only(read(table("ds,y", stamps, VALUES), timezone="Europe/Berlin"))[0] == TIMES


def test_when_midnight_is_written_as_a_bare_date_then_it_is_kept():
    stamps = [f"{moment:%d/%m/%Y %H:%M}".removesuffix(" 00:00") for moment in MOMENTS]
    assert only(read(table("ds,y", stamps, VALUES)))[0] == TIMES


def test_when_no_date_shows_day_or_month_first_then_the_message_names_the_option():
    text = "time,glucose\n03-04-2025 11:15 PM,100\n"
    with pytest.raises(InvalidInput, match=r"ambiguous.*--day-first or --month-first"):
        read(text)
    assert only(read(text, day_first=True))[0] == [ms("2025-04-03 23:15")]
    assert only(read(text, day_first=False))[0] == [ms("2025-03-04 23:15")]


def test_when_a_file_mixes_day_first_and_month_first_then_it_is_refused():
    with pytest.raises(InvalidInput, match=r"Row 4: .* is not a time"):
        read(table("ds,y", ["13/01/2024", "14/01/2024", "01/15/2024"], [1, 2, 3]))


@pytest.mark.parametrize("timezone", [None, "America/New_York"])
@pytest.mark.parametrize("order", [1, -1])
def test_when_clocks_go_back_then_all_readings_are_kept_in_order(timezone, order):
    stamps = [f"2024-11-03 {clock}" for clock in ("01:55", "01:00", "01:05")]
    dataset = read(table("ds,y", stamps[::order], [1, 2, 3][::order]), timezone=timezone)
    first = ms("2024-11-03 05:55" if timezone else "2024-11-03 01:55")
    assert only(dataset) == ([first, first + 300_000, first + 600_000], [1, 2, 3])
    assert bool(dataset.notes) == (timezone is None)


@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("step", [300, 900, 3600])
def test_when_a_recording_spans_both_clock_changes_then_its_step_never_changes(
    is_stated, is_sorted, step
):
    zone = ZoneInfo("Europe/Berlin")
    nights = ms("2023-10-28 20:00") // 1000, ms("2024-03-30 20:00") // 1000
    seconds = [night + offset for night in nights for offset in range(0, 36_000, step)]
    rows = [(f"{datetime.fromtimestamp(s, zone):%F %T}", i) for i, s in enumerate(seconds)]
    text = table("ds,y", *zip(*(sorted(rows) if is_sorted else rows), strict=True))
    times, values = only(read(text, timezone=zone.key if is_stated else None))
    assert values == list(range(len(seconds)))
    assert np.array_equal(np.diff(times), np.diff(seconds) * 1000)


def test_when_one_row_is_repeated_on_that_night_then_no_time_is_moved():
    stamps = [f"2024-11-03 01:{minute}" for minute in (10, 15, 15, 20)]
    assert only(read(table("ds,y", stamps, [1, 2, 2, 3])))[0][-1] == ms("2024-11-03 01:20")


@pytest.mark.parametrize("stray", [TIMES[0], 4_000_000_000])
def test_when_one_time_is_years_ahead_or_in_milliseconds_then_only_it_is_refused(stray):
    dataset = read(table("ds,y", [stray, *(t // 1000 for t in TIMES)], [9, *VALUES]))
    assert only(dataset) == (TIMES, VALUES)
    assert dataset.skipped == {"dated in the future": 1}


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("300", 300),
        ("5m", 300),
        ("15min", 900),
        ("1h30m", 5400),
        ("1w", 604_800),
        ("1mo", 2_629_746),
    ],
)
def test_when_a_duration_is_parsed_then_it_is_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-5m", "1.5h", "5ms", "5M", "m", "5m3", "²"])
def test_when_text_is_no_duration_then_it_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@given(st.integers(1, 10**9))
def test_when_a_duration_is_formatted_then_it_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


def test_when_local_times_would_run_ahead_of_the_clock_then_the_zone_is_asked_for():
    now = datetime.now(ZoneInfo("Australia/Brisbane")).replace(second=0, microsecond=0)
    times = [f"{now - timedelta(minutes=5 * back):%Y-%m-%d %H:%M}" for back in range(300)]
    text = table("time,y", times, "1" * len(times))
    with pytest.raises(InvalidInput, match=r"10 h ahead of the clock: pass --timezone"):
        read(text)
    assert only(read(text, timezone="Australia/Brisbane"))[0][-1] == 1000 * now.timestamp()


@pytest.mark.parametrize("days", [28, 30, 31])
def test_when_readings_are_a_fixed_number_of_days_apart_then_they_are_not_monthly(days):
    seconds = 1_600_000_000 + days * 86_400 * np.arange(6)
    assert read(table("ds,y", seconds, range(6))).step == days * 86_400


@pytest.mark.parametrize(
    ("heading", "zone", "hours_ahead"),
    [
        ("TimeGenerated [UTC]", "Asia/Tokyo", 0),
        ("utc_timestamp", "Asia/Tokyo", 0),
        ("timestampUTC", "Asia/Tokyo", 0),
        ("Time (UTC-05:00)", None, -5),
        ("Date Time GMT+5:30", "UTC", 5.5),
        ("Time (UTC+08:00)", "Asia/Tokyo", 9),
        ("Time (GMT Standard Time)", "Asia/Tokyo", 9),
        ("Time (BST/GMT)", "Asia/Tokyo", 9),
    ],
)
def test_when_a_heading_states_an_offset_then_it_places_the_times(heading, zone, hours_ahead):
    times, _ = only(read(table(f"{heading},y", STAMPS, VALUES), timezone=zone))
    assert times == [time - hours_ahead * 3_600_000 for time in TIMES]


def test_when_no_time_can_be_read_then_skipping_rows_is_not_advised():
    with pytest.raises(InvalidInput, match="is not a time; write times as in"):
        read(table("time,y", [f"{stamp} o'clock" for stamp in STAMPS], VALUES))
