import io

import numpy as np
import pandas as pd
import pytest

from app.errors import InvalidInput, TooLarge
from app.formats import delimited
from app.formats.files import read_paths
from app.formats.options import ReadOptions
from tests.formats.reading import (
    CLEAN,
    MOMENTS,
    STAMPS,
    TIMES,
    VALUES,
    glucose_trace,
    only,
    read,
    table,
    values_by_id,
    workbook,
)

FAR_CORNERS = '<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'
GERMAN = ["1,5", "1.200,25", "3", "4,75"]
SAME_AS_CLEAN = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolon and tab": CLEAN.replace(",", ";\t"),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals": CLEAN.upper(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "title": "Report, with, commas\nExported,2020-05-05\n\n" + CLEAN,
    "units row": CLEAN.replace("value\n", "value\nUTC,ms\n"),
    "totals row": CLEAN + "Total,1209.5\n",
    "no header": CLEAN.partition("\n")[2],
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "decimal comma": table("Zeit;Wert", STAMPS, GERMAN, separator=";"),
    "quoted decimal comma": table("t,v", STAMPS, [f'"{v}"' for v in GERMAN]),
    "thousands": table("t,v", STAMPS, [1.5, '"1,200.25"', 3, "4.75 %"]),
    "narrow space": table("t,v", STAMPS, [1.5, "1\u202f200.25", "\uff13", "475e-2"]),
    "newest first": table("value,time", VALUES[::-1], STAMPS[::-1]),
    "row numbers": table(",ds,load", range(4), STAMPS, VALUES),
    "row ids": table("id,ds,load", range(4), STAMPS, VALUES),
    "other columns": table("ds,y,note,price", STAMPS, VALUES, "abcd", range(4)),
    "date and clock": table("Date,Time,v", *zip(*map(str.split, STAMPS), strict=True), VALUES),
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_when_a_file_is_spelled_another_way_then_it_reads_the_same(text):
    dataset = read(text)
    assert only(dataset) == (TIMES, VALUES)
    assert (dataset.series[0].id, dataset.step) == ("data", 300)


REFUSED = {
    "": "is empty",
    "ds,y\n": "a header and no rows",
    "a,b\nx,y\n": "no column of times",
    table("time,y", [0, 300, 600, 900], VALUES): "row 2: '0' is not a time",
    CLEAN.replace("3.0", "about 3"): "row 4: 'about 3' is not a number",
    "Title\n\n" + CLEAN.replace("\n", "\n\n").replace("3.0", "x"): "row 9: 'x'",
    CLEAN.replace("01-13 00:05", "13-45 00:05"): "row 5: .* is not a time",
    CLEAN.replace("4.75", "4,75"): "row 5 has more cells than the header",
    CLEAN.replace("4.75", '"4.75'): "cannot be split into cells",
    table("ds;y", STAMPS, ["1,200", "900", "1,300", "7"], separator=";"): "--decimal",
    table("ds;y", STAMPS, ["1.200", "900", "1.300", "7"], separator=";"): "--decimal",
    table("host,ds,cpu,mem", "aabb", STAMPS, VALUES, VALUES): "'cpu', 'mem'.*--value-column",
    table("opened,closed,y", STAMPS, STAMPS, VALUES): "'opened', 'closed'.*--time-column",
    table("shop,ds,y", "aabb", STAMPS, VALUES): "'shop'.*--id-column",
    table("ds,y", STAMPS * 2, range(8)): "repeat a time with another value.*--id-column",
    table("ds,y", STAMPS[:1], [1]): "--step",
    table("id,ds,y", ["x" * 3000] * 4, STAMPS, VALUES): "longer than 2048 bytes",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=REFUSED.values())
def test_when_a_file_is_bad_or_ambiguous_then_the_message_names_file_and_cause(
    tmp_path, text, message
):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InvalidInput, match=rf"bad\.csv: .*{message}"):
        read_paths([tmp_path / "bad.csv"], ReadOptions())


def test_when_an_option_settles_an_ambiguity_then_the_file_is_read():
    marks = table("ds;y", STAMPS, ["1,200", "900", "1,300", "7"], separator=";")
    assert only(read(marks, decimal=","))[1] == [1.2, 900, 1.3, 7]
    assert only(read(marks, decimal="."))[1] == [1200, 900, 1300, 7]
    shops = table("shop,ds,y", "aabb", STAMPS, VALUES)
    assert values_by_id(read(shops, id_columns=["SHOP"])) == {"a": VALUES[:2], "b": VALUES[2:]}
    assert values_by_id(read(shops, series="all")) == {"all": VALUES}
    hosts = table("host,ds,cpu,mem", "aaaa", STAMPS, VALUES, range(4))
    both = read(hosts, value_columns=["cpu", "mem"])
    assert values_by_id(both) == {"a/cpu": VALUES, "a/mem": [0, 1, 2, 3]}


def test_when_text_is_not_utf8_then_the_encoding_is_asked_for():
    data = table("id,ds,y", ["Müller"] * 4, STAMPS, VALUES).encode("cp1252")
    with pytest.raises(InvalidInput, match="--encoding"):
        read(data)
    assert values_by_id(read(data, encoding="cp1252")) == {"Müller": VALUES}


def test_when_rows_are_left_out_then_each_is_counted_with_its_reason():
    extra = ["2024-01-14,NaN", "2024-01-15,", "2024-01-16,1e999", "2024-01-17,1e31", ",5"]
    extra += ["2024-01-18,what", f"{STAMPS[0]},9"]
    dataset = read(CLEAN + "\n".join(extra), skip_bad_rows=True)
    assert only(dataset) == (TIMES, [9, *VALUES[1:]])
    assert dataset.skipped == {
        "no finite value": 3,
        "value too large": 1,
        "no time": 1,
        "not a number": 1,
        "time repeated": 1,
    }


def test_when_ids_look_like_numbers_or_gaps_then_they_stay_text():
    dataset = read(table("unique_id,ds,y", ["007", "7", "NA", "=1+1"], STAMPS, VALUES), step=300)
    assert list(values_by_id(dataset)) == ["007", "7", "NA", "=1+1"]


def test_when_an_unknown_column_separates_equal_times_then_it_names_the_series():
    dataset = read(table("shop,ds,y", "aaaabbbb", STAMPS * 2, range(8)))
    assert values_by_id(dataset) == {"a": [0, 1, 2, 3], "b": [4, 5, 6, 7]}


def test_when_a_table_is_wide_then_each_column_is_a_series():
    text = table("date,a,b", STAMPS, VALUES, ["", "", 1, 2])
    assert read(text).format == "wide"
    assert values_by_id(read(text)) == {"a": VALUES, "b": [1, 2]}
    assert values_by_id(read(text, value_columns=["b"])) == {"data/b": [1, 2]}


def test_when_the_telling_cells_come_in_a_late_batch_then_they_settle_the_whole_file(monkeypatch):
    monkeypatch.setattr(delimited, "CELLS_A_BATCH", 8)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 4)
    days = [f"{day:02}/01/2024" for day in range(1, 14)]
    text = table("ds;a;b", days, ["1,250"] * 12 + ["2,5"], [""] * 12 + [7], separator=";")
    dataset = read(text)
    assert values_by_id(dataset) == {"a": [1.25] * 12 + [2.5], "b": [7]}
    assert dataset.step == 86_400


def test_when_a_folder_has_a_file_per_series_then_equal_names_stay_apart(tmp_path):
    for name in ("one/export.csv", "two/export.CSV", "two/.hidden.csv", "two/notes.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(CLEAN)
    shares = []
    for paths in ([tmp_path], [tmp_path / "one", tmp_path / "two"]):
        dataset = read_paths(paths, ReadOptions(), shares.append)
        assert values_by_id(dataset) == {"one/export": VALUES, "two/export": VALUES}
    assert shares[-1] == 1


def test_when_one_series_spans_files_then_they_are_joined(tmp_path):
    (tmp_path / "a.csv").write_text(table("id,ds,y", "xxx", STAMPS[1:], VALUES[1:]))
    (tmp_path / "b.csv").write_text(table("id,ds,y", "xx", STAMPS[:2], VALUES[:2]))
    assert only(read_paths([tmp_path], ReadOptions())) == (TIMES, VALUES)


def parquet(frame):
    file = io.BytesIO()
    frame.to_parquet(file)
    return file.getvalue()


def test_when_parquet_has_a_zoned_index_and_coded_ids_then_it_is_read():
    index = pd.DatetimeIndex(MOMENTS).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({"item_id": pd.Categorical([7] * 4), "target": VALUES}, index=index)
    dataset = read(parquet(frame), timezone="Europe/Berlin")
    assert (dataset.series[0].id, *only(dataset)) == ("7", TIMES, VALUES)


def test_when_a_workbook_has_several_sheets_then_each_table_is_read():
    rows = [["Title"], ["Date", "load"], *zip(MOMENTS, VALUES, strict=True)]
    data = workbook({"About": [["Nothing here"]], "a": rows, "b": rows})
    assert values_by_id(read(data)) == {"data/a": VALUES, "data/b": VALUES}
    assert only(read(data, sheet="b")) == (TIMES, VALUES)


def test_when_a_workbook_would_end_the_process_that_opens_it_then_it_is_refused(tmp_path):
    (tmp_path / "huge.xlsx").write_bytes(workbook({"a": FAR_CORNERS}))
    with pytest.raises(InvalidInput, match="cannot be opened as an Excel workbook"):
        read_paths([tmp_path], ReadOptions())


def test_when_an_upload_unpacks_past_the_limit_then_it_is_refused_unread():
    zeros = pd.DataFrame(np.zeros((400_000, 90), np.int8)).rename(columns=str)
    for data in (workbook({"a": FAR_CORNERS}), parquet(zeros)):
        with pytest.raises(TooLarge, match="unpacks to more than"):
            read(data)


@pytest.mark.parametrize(
    ("header", "scale", "profile", "unit"),
    [
        ("ds,y", 1, "cgm", "mg/dL"),
        ("ds,glucose", 1 / 18, "cgm", "mmol/L"),
        ("ds,y", 1 / 18, "cloud", None),
        ("ds,y", 10, "cloud", None),
        ("ds,y", -1, "generic", None),
    ],
)
def test_when_no_profile_is_given_then_the_content_shows_it(header, scale, profile, unit):
    times, values = glucose_trace()
    dataset = read(table(header, times, np.round(np.array(values) * scale, 1)), name="cgm.csv")
    assert (dataset.profile, dataset.unit) == (profile, unit)


def test_when_a_noisy_gauge_lies_in_the_range_of_glucose_then_it_is_not_glucose():
    times, values = glucose_trace()
    noisy = values + np.random.default_rng(0).integers(-15, 15, len(values))
    assert read(table("ds,y", times, noisy)).profile == "cloud"


def test_when_the_size_of_values_contradicts_their_unit_then_the_file_is_refused():
    text = table("ds,glucose mmol/L", *glucose_trace())
    with pytest.raises(InvalidInput, match="--unit mg/dL"):
        read(text)
    assert only(read(text, unit="mg/dL"))[1] == glucose_trace()[1]


def test_when_a_sensor_jitters_and_has_gaps_then_its_step_is_still_round():
    seconds = 1_700_000_000 + np.cumsum([301, 299, 302, 900, 301, 3000, 302])
    assert read(table("ds,y", seconds, range(7))).step == 300


def test_when_a_host_has_several_metrics_at_their_own_times_then_they_are_not_mixed():
    text = table("host,name,time,value", "aaaa", ["cpu", "memory"] * 2, STAMPS, VALUES)
    with pytest.raises(InvalidInput, match=r"whether column 'name' names series.*such as 'host'"):
        read(text)
    parted = read(text, id_columns=("host", "name"))
    assert values_by_id(parted) == {"a/cpu": VALUES[::2], "a/memory": VALUES[1::2]}


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("host,type,time,value", "xxyy"),
        ("host,type,time,value", ["x", "N/A"] * 2),
        ("host,severity,time,value", "xyxy"),
        ("host,type,time,cpu", "xyxy"),
        ("item_id,tag,ds,y", "xyxy"),
    ],
)
def test_when_a_label_cannot_name_what_is_measured_then_it_is_passed_over(header, labels):
    dataset = read(table(header, "aabb", labels, STAMPS, VALUES))
    assert values_by_id(dataset) == {"a": VALUES[:2], "b": VALUES[2:]}


def test_when_the_unit_changes_within_a_series_then_the_file_is_refused():
    with pytest.raises(InvalidInput, match="unit in column 'unit' changes within a series"):
        read(table("time,value,unit", STAMPS, VALUES, ["GiB", "MiB"] * 2), series="disk")
    with pytest.raises(InvalidInput, match="2 K' is not a number; export plain numbers"):
        read(table("time,value", STAMPS, [900, "1.2 K", 950, 980]))


@pytest.mark.parametrize(
    "units",
    [
        ["GiB", "GiB", "%", "%"],
        ["mg/dL", "mg/dl", "", "MG/DL"],
        ["ICU", "MS"] * 2,
        ["ms", "N/A"] * 2,
    ],
)
def test_when_each_series_keeps_to_its_unit_then_the_file_is_read(units):
    dataset = read(table("host,time,value,unit", "aabb", STAMPS, VALUES, units))
    assert values_by_id(dataset) == {"a": VALUES[:2], "b": VALUES[2:]}


@pytest.mark.parametrize(
    "headings", ["UDT_CGMS,BG_LEVEL", "Sensor Glucose (mg/dL),Sensor Calibration BG (mg/dL)"]
)
def test_when_fingersticks_stand_beside_a_sensor_then_only_the_sensor_is_read(headings):
    text = table(f"time,{headings}", STAMPS, [101, 102, 103, 104], ["", 99, "", 98])
    assert only(read(text)) == (TIMES, [101, 102, 103, 104])


def test_when_some_values_cannot_be_glucose_then_a_note_counts_them():
    [note] = read(table("time,glucose", STAMPS, [101, 102, 103, 5.2])).notes
    assert note.startswith("1 of the values are no glucose level from 20 to 1000 mg/dL")


def test_when_text_ids_never_repeat_then_the_advice_reads_them_as_one_series():
    text = table("id,time,value", "wxyz", STAMPS, VALUES)
    with pytest.raises(InvalidInput, match="--format wide if their ids only number the rows"):
        read(text)
    assert only(read(text, format="wide")) == (TIMES, VALUES)
