"""Tables as people keep them: months, money, merged cells, footers and spare sheets."""

import pandas as pd
import pytest

from app.errors import InvalidInput
from app.formats import delimited
from tests.formats.reading import (
    CLEAN,
    MOMENTS,
    STAMPS,
    TIMES,
    VALUES,
    ms,
    only,
    read,
    table,
    values_by_id,
    workbook,
)

DAYS = ["2024-03-14", "2024-03-15", "2024-03-16", "2024-03-17"]
LATER = ["2024-05-14", "2024-05-15", "", ""]
MONTHS = pd.date_range("2021-10-01", periods=4, freq="MS")
REVENUE = [15_200, 21_000, 48_900, 30_100]
COUNTS = [3, 5, 4, 9]


def tabs(header, *columns):
    return table(header.replace(",", "\t"), *columns, separator="\t")


@pytest.mark.parametrize(
    "spelling", ["%b %Y", "%B %Y", "%b-%y", "%b '%y", "%m/%Y", "%-m-%Y", "%Y/%m", "%YM%m", "%Y %b"]
)
def test_when_times_are_months_then_no_revenue_is_taken_for_them(spelling):
    dataset = read(table("Month,Revenue,Orders", MONTHS.strftime(spelling), REVENUE, COUNTS))
    assert values_by_id(dataset) == {"Revenue": REVENUE, "Orders": COUNTS}
    assert dataset.series[0].times.tolist() == [ms(str(month)) for month in MONTHS]


REFUSED = {
    table("Quarter,Revenue,Orders", ["Q1", "Q2", "Q3", "Q4"], range(20_000, 20_004), COUNTS): (
        "which column holds the times.*quarters"
    ),
    table("Shop,Revenue,Orders", "abcd", REVENUE, COUNTS): "which column holds the times",
    table("Date,y", ["Jan-21", "Jan-22", "Jan-23", "Feb-01"], COUNTS): "'Jan-21' is not a time",
    table("Date,y", pd.date_range("2020", periods=4, freq="QS"), COUNTS): "not supported",
    table("Day,Memory", DAYS, ["2.01 GiB", "900 MiB", "1 GiB", "2 GiB"]): "'Memory'.*'2.01 GiB'",
    tabs("Date,Sales", DAYS, ["996", "1.150", "1.219", "870"]): "--decimal",
    table("Date,Sales", DAYS, ["996", "1.151", "1.219", "870"]): "--decimal",
    table("Date,Sales", DAYS, ["1.150 €", "1.219 €", "2.300 €", "1.005 €"]): "--decimal",
    table("Date,North,Ship date,Ship cost", DAYS, COUNTS, LATER, COUNTS): "'Ship cost' goes with",
    table("Date,value", DAYS, ["2 GiB"] * 4): "'value' has units",
    table("Month,y", ["Q1 2024", "Q2 2024"], [1, 2]): "quarters and years, are not supported",
    table("time,bed,y", STAMPS, ["4A", "4B"] * 2, COUNTS): "whether column 'bed' names series",
    table("time,headquarters,y", STAMPS, "abab", COUNTS): "'headquarters' names series",
    table("host,time,y", ["Host: a"] * 4, STAMPS, [1, "1,200", 3, 4]): "row 3 has more cells",
    CLEAN + "Monday 5th,7\n": "row 6: 'Monday 5th' is not a time",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=REFUSED.values())
def test_when_a_table_cannot_be_read_rightly_then_the_cause_is_named(text, message):
    with pytest.raises(InvalidInput, match=f"(?i){message}"):
        read(text)


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,490.61", "($114.63)", "-$5.00", "$ -"],
        ["1.490,61 €", "\u2212114,63\xa0€", "5,00-", "0 EUR"],
        ["1,490.61", "(114.63)", "£(5)", "USD 0"],
    ],
)
def test_when_values_are_money_then_they_are_read_with_their_signs(cells):
    dataset = read(tabs("Date,Sales,Orders", DAYS, cells, COUNTS), series="s")
    assert values_by_id(dataset) == {"s/Sales": [1490.61, -114.63, -5, 0], "s/Orders": COUNTS}


def test_when_dollars_are_whole_then_their_commas_group_thousands():
    cells = ["$1,490", "$990", "($2,100)", "$5"]
    assert only(read(tabs("Date,Sales", DAYS, cells)))[1] == [1490, 990, -2100, 5]


@pytest.mark.parametrize("options", [{}, {"series": "s"}, {"value_columns": ["Load"]}])
def test_when_a_column_is_not_read_then_it_is_named(options):
    waits = ["100 ms", "1.2 s", "100 ms", "100 ms"]
    dataset = read(table("Date,Wait,Load,Comment", DAYS, waits, COUNTS, "abcd"), **options)
    assert only(dataset)[1] == COUNTS
    assert "'Wait', 'Comment'" in dataset.notes[0]


@pytest.mark.parametrize(
    "cells", [["1.150", "1.219", "2.000", "9.875"], ["2", "1.219", "3", "9.875"], [0, "1.150"] * 2]
)
def test_when_a_metric_has_three_decimals_then_they_stay_decimals(cells):
    dataset = read(tabs("Date,Load,Requests", DAYS, cells, [996, 870, 900, 910]))
    assert values_by_id(dataset)["Load"] == list(map(float, cells))


def test_when_a_sheet_mixes_text_and_number_cells_then_the_mark_is_only_the_texts():
    rows = zip(DAYS, [996, "1.150", "1.219", 870], [1.219, 2.5, -0.125, 3], strict=True)
    data = workbook({"a": [["Date", "Sales", "Rate"], *rows]})
    with pytest.raises(InvalidInput, match="--decimal"):
        read(data)
    expected = {"Sales": [996, 1150, 1219, 870], "Rate": [1.219, 2.5, -0.125, 3]}
    assert values_by_id(read(data, decimal=",")) == expected
    numbers = workbook({"a": [["Date", "y"], *zip(DAYS, [996, 1.219, 870, 1.151], strict=True)]})
    assert only(read(numbers))[1] == [996, 1.219, 870, 1.151]


def test_when_a_sheet_has_decimals_as_text_then_an_id_that_is_a_number_keeps_its_spelling():
    rows = [[day, rack, "2,5"] for rack in (1.1, 1.25) for day in DAYS]
    dataset = read(workbook({"a": [["Date", "id", "y"], *rows]}))
    assert values_by_id(dataset) == {"1.1": [2.5] * 4, "1.25": [2.5] * 4}


@pytest.mark.parametrize(
    "header",
    [
        "Date,North,,Date,South",
        "Date,North,,Day,South",
        "Date,North,Date.1,South",
        "North date,North,South date,South",
    ],
)
def test_when_tables_stand_side_by_side_then_each_has_its_own_dates(header):
    gap = [[""] * 4] * (",," in header)
    text = table(header, DAYS, COUNTS, *gap, LATER, [7, 8, "", ""])
    dataset = read(text)
    assert values_by_id(dataset) == {"North": COUNTS, "South": [7, 8]}
    assert dataset.series[1].times.tolist() == [ms(day) for day in LATER[:2]]
    assert (dataset.skipped, dataset.notes) == ({}, ())
    assert only(read(text, value_columns=["South"]))[0] == [ms(day) for day in LATER[:2]]


def test_when_tables_side_by_side_share_headings_then_their_series_stay_apart():
    text = table("Host,Date,y,Host,Date,y", "aaaa", DAYS, COUNTS, "aaaa", DAYS, VALUES)
    assert values_by_id(read(text)) == {"a/y (column 3)": COUNTS, "a/y (column 6)": VALUES}


def test_when_a_target_stands_beside_what_was_achieved_then_both_are_series():
    dataset = read(table("Date,Actual,Target", DAYS, VALUES, COUNTS))
    assert values_by_id(dataset) == {"Actual": VALUES, "Target": COUNTS}
    covariates = table("item_id,timestamp,target,price", "aaaa", DAYS, VALUES, COUNTS)
    assert values_by_id(read(covariates)) == {"a": VALUES}


def test_when_cells_are_merged_then_dates_and_ids_apply_to_each_row_and_numbers_to_one():
    rows = [["a", DAYS[0], "08:00", 1], ["", "", "20:00", 2], ["", DAYS[1], "08:00", 3]]
    rows += [["", "", "20:00", ""]]
    sheet = [["Host", "Date", "Time", "y"], *rows]
    dataset = read(workbook({"s": sheet}, merged=["A2:A5", "B2:B3", "B4:B5", "D4:D5"]))
    assert values_by_id(dataset) == {"a": [1, 2, 3]}
    assert dataset.skipped == {"no finite value": 1}


def test_when_a_date_is_only_on_its_first_row_then_the_rows_below_share_it(monkeypatch):
    monkeypatch.setattr(delimited, "CELLS_A_BATCH", 12)
    days = [DAYS[0], "", DAYS[1], "", DAYS[2], "", ""]
    dataset = read(table("Day,Shop,Sales", days, [*"ababab", "Total"], range(7)))
    assert values_by_id(dataset) == {"a": [0, 2, 4], "b": [1, 3, 5]}
    clocks = read(table("Date,Time,y", days[:6], ["08:00", "20:00"] * 3, range(6)))
    assert only(clocks)[0] == [ms(DAYS[0]) + 3_600_000 * (8 + 12 * i) for i in range(6)]


@pytest.mark.parametrize(
    "footer",
    [
        "Total 2026,,1209.5",
        "2026 total,,1209.5",
        '"Source: ERP export, 21 Oct 2026"',
        "Source: ERP export, Berlin, Oct 21, 2026",
        "Page 1 of 1",
        "Exported 21 Oct 2026,,by Ann",
    ],
)
def test_when_a_footer_has_digits_then_it_does_no_harm(footer):
    text = table("Date,Time,y", *zip(*map(str.split, STAMPS), strict=True), VALUES)
    dataset = read(f"{text}{footer}\n")
    assert (only(dataset), dataset.skipped) == ((TIMES, VALUES), {"no time": 1})


@pytest.mark.parametrize("options", [{}, {"value_columns": ["load"]}])
def test_when_sheets_are_hidden_or_hold_no_readings_then_they_are_named_and_not_read(options):
    rows = [["Date", "load"], *zip(MOMENTS, VALUES, strict=True)]
    notes = [["Date", "Comment"], [MOMENTS[0], "Outage"], [MOMENTS[1], "Mended"]]
    data = workbook({"Notes": notes, "Load": rows, "Old": rows}, hidden=["Old"])
    dataset = read(data, **options)
    assert values_by_id(dataset) == {"data": VALUES}
    assert all(name in " ".join(dataset.notes) for name in ("'Notes'", "'Old'"))
    assert only(read(data, sheet="Old")) == (TIMES, VALUES)
    with pytest.raises(InvalidInput, match="--sheet 'Old'"):
        read(workbook({"About": [["Text"]], "Old": rows}, hidden=["Old"]))


def test_when_columns_only_restate_the_date_then_they_are_no_series():
    parts = [2024] * 4, [3] * 4, [11] * 4, [14, 15, 16, 17], ["Q1", "Q1", "Q2", "Q2"]
    dataset = read(table("Date,Year,Month,Week No,Day,Quarter,Sales", DAYS, *parts, COUNTS))
    assert values_by_id(dataset) == {"data": COUNTS}
    shifts = read(table("Date,Day,Night", DAYS, [20, 21, 19, 22], COUNTS))
    assert list(values_by_id(shifts)) == ["Day", "Night"]


UNIX, SUGAR = [time // 1000 for time in TIMES], [100, 105, 110, 120]
JITTERED = [UNIX[0] + late for late in (0, 7, 31, 60)]
ORDINARY = {
    table("date,sgv,dateString,noise", TIMES, SUGAR, STAMPS, COUNTS): {"data": SUGAR},
    table("time,glucose,local_time,carbs", STAMPS, SUGAR, STAMPS[::-1], COUNTS): {"data": SUGAR},
    table("time,glucose,bolus time,bolus", STAMPS, SUGAR, STAMPS, COUNTS): {"data": SUGAR},
    table("time,glucose,target", STAMPS, SUGAR, [110] * 4): {"data": SUGAR},
    table("Date,A,Month,B", DAYS, COUNTS, ["Mar-24"] * 4, SUGAR): {"A": COUNTS, "B": SUGAR},
    table("time,KW,Volts", STAMPS, COUNTS, SUGAR): {"KW": COUNTS, "Volts": SUGAR},
    table("clock,period,value", JITTERED, [60] * 4, COUNTS): {"data": COUNTS},
    table("id,time,target,load", "aaaa", STAMPS, COUNTS, SUGAR): {"a": COUNTS},
    table("date,y,exported", MONTHS.strftime("%Y-%m"), COUNTS, DAYS[:1] * 4): {"data": COUNTS},
    table("date,contract,y", sorted(DAYS[:2] * 2), ["Mar-25", "Jun-25"] * 2, COUNTS): {
        "Mar-25": [3, 4],
        "Jun-25": [5, 9],
    },
}


@pytest.mark.parametrize(
    ("text", "expected"), ORDINARY.items(), ids=[text.split("\n")[0] for text in ORDINARY]
)
def test_when_a_table_only_resembles_a_report_then_it_is_read_plainly(text, expected):
    assert values_by_id(read(text)) == expected


def test_when_a_metric_with_three_decimals_hits_its_cap_then_no_mark_is_asked_for():
    cells = ["100", *(f"{40 + i / 10:.3f}" for i in range(20))]
    times = [UNIX[0] + 60 * i for i in range(21)]
    assert only(read(table("time,cpu", times, cells)))[1] == list(map(float, cells))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_when_a_byte_order_mark_declares_utf16_then_it_is_read(encoding):
    assert only(read(f"\ufeff{CLEAN}".encode(encoding))) == (TIMES, VALUES)


def test_when_an_upload_is_refused_then_the_message_is_a_sentence():
    with pytest.raises(InvalidInput, match=r"^The file is not utf-8 text.*\.$"):
        read("Müller".encode("cp1252"))
    with pytest.raises(InvalidInput, match=r"^Row 4: "):
        read(CLEAN.replace("3.0", "x"))
