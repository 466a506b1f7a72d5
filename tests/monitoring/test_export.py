import csv
import io

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet

from app.service.scores import scores
from app.service.segments import Segment
from app.timeline import DAY, MONTH
from tests.scenes import HORIZON, START, STEP, ask, create, send, settle_all, stepped, wave


def download(client, table, **params):
    answer = client.get(f"/v1/collections/c/export/{table}", params=params)
    assert answer.is_success, answer.text
    if params.get("format") == "parquet":
        return parquet.read_table(io.BytesIO(answer.content)).to_pylist()
    return list(csv.DictReader(io.StringIO(answer.text, newline="")))


@pytest.fixture
def served(service, monkeypatch):
    """Five forecasts for each of three series: three wholly observed, one partly, one not."""
    monkeypatch.setattr("app.service.export.PAGE", 2)
    create(service)
    records = {id: wave(56, seed=seed) for seed, id in enumerate("abc")}
    ends = (40, 44, 48, 52, 56)
    return [ask(service, stepped(id, records[id][:end])) for id in records for end in ends]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_when_forecasts_are_exported_then_each_step_is_a_row_as_served(client, served):
    rows = download(client, "forecasts", format="parquet")
    assert [row["forecast_id"] for row in rows[::HORIZON]] == [f["forecast_id"] for f in served]
    upper = np.concatenate([forecast["quantiles"]["0.9"] for forecast in served])
    assert [row["q0.9"] for row in rows] == pytest.approx(upper, abs=1e-4)
    assert (rows[1]["time"].timestamp(), rows[1]["lead"]) == (START + 41 * STEP, 2 * STEP)
    assert (rows[1]["actual"], rows[-1]["actual"]) == (wave(56)[41], None)
    as_csv = download(client, "forecasts")
    assert [float(row["point"]) for row in as_csv] == [row["point"] for row in rows]
    assert {row["series"] for row in download(client, "forecasts", series="b")} == {"b"}


def test_when_scores_are_exported_then_they_average_to_the_collections(service, client, served):
    settle_all(service)
    rows, summary = download(client, "scores", format="parquet"), scores(service, "c")
    assert [row["steps"] for row in rows] == [8, 8, 8, 4] * 3
    for side in ("served", "persistence"):
        assert np.mean([row[f"{side}_crps"] for row in rows]) == pytest.approx(
            summary[side]["crps"]
        )


def test_when_a_moment_is_asked_about_again_then_only_the_longest_is_scored(
    service, client, monkeypatch
):
    monkeypatch.setattr("app.service.export.PAGE", 2)
    create(service)
    history = stepped("a", wave(40))
    asked = [ask(service, history, horizon=horizon) for horizon in (2, 8, 3, 4)]
    ask(service, history, quantiles=[0.25])
    send(service, stepped("a", wave(60)))
    settle_all(service)
    [row] = download(client, "scores", format="parquet")
    assert row["forecast_id"] == asked[1]["forecast_id"]
    assert row["served_crps"] == pytest.approx(scores(service, "c")["served"]["crps"])
    assert len(download(client, "forecasts")) == 2 + 8 + 3 + 4 + 8


@pytest.mark.parametrize(
    ("first", "frequency", "count", "sent"),
    [
        ("2015-02-01", "MS", 118, "timed"),
        ("2015-02-28", "ME", 118, "timed"),
        ("2015-02-01", "MS", 118, "newest first"),
        ("2015-02-01", "MS", 118, "from a start"),
        ("2025-01-01", "D", 85, "timed"),
        ("2025-01-01 09:00", "D", 85, "timed"),
        ("2025-01-01", "D", 295, "newest first"),
        ("2025-01-01", "D", 85, "from a start"),
    ],
)
def test_when_steps_are_days_or_months_then_times_follow_the_local_calendar(
    service, client, first, frequency, count, sent
):
    dates = pd.date_range(first, periods=count + HORIZON, freq=frequency, tz="Europe/Berlin")
    times, values = dates.as_unit("ms").asi8[:count], wave(count)
    create(service, step=DAY if frequency == "D" else MONTH, timezone="Europe/Berlin")
    if sent == "from a start":
        send(service, Segment("a", values, start=times[0] / 1000))
    else:
        if sent == "newest first":
            send(service, Segment("a", values[-9:], times=times[-9:]))
        send(service, Segment("a", values, times=times))
    ask(service, "a")
    rows = download(client, "forecasts", format="parquet")
    assert [row["time"].timestamp() for row in rows] == [d.timestamp() for d in dates[count:]]
    assert rows[0]["start"] == rows[0]["time"]


def test_when_an_id_looks_like_a_formula_or_number_then_it_stays_text(service, client):
    create(service)
    risky = ["=1+1", "+1", "-1", "@x", "\t=1", " =1", "007", "1e5", "'a", "TRUE", "Mar-1", "#N/A"]
    plain = ["p1", "marker1", 'up{a="b,\n=c"}', '{a="b"}', "été"]
    send(service, *(stepped(id, [1, 2]) for id in risky + plain))
    ask(service, *risky, *plain, horizon=1)
    assert [row["series"] for row in download(client, "forecasts")] == [
        *(f"'{id}" for id in risky),
        *plain,
    ]
    assert [r["series"] for r in download(client, "forecasts", format="parquet")] == risky + plain


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_when_there_is_nothing_to_export_then_the_table_is_empty(service, client, format):
    create(service)
    assert download(client, "scores", format=format) == []
    assert client.get("/v1/collections/c/export/scores?series=nobody").status_code == 404


@pytest.mark.parametrize(
    ("first", "frequency", "count"), [("2025-03-01 06:00", "D", 40), ("2020-01-01", "MS", 40)]
)
@pytest.mark.parametrize("sent", ["timed", "from a source", "with a gap first"])
def test_when_readings_keep_to_utc_then_so_does_the_export(
    service, client, first, frequency, count, sent
):
    dates = pd.date_range(first, periods=count + HORIZON, freq=frequency, tz="UTC")
    times, values = dates.as_unit("ms").asi8[:count], wave(count)
    zone = "Europe/Berlin" if sent == "timed" else "UTC"
    create(service, step=DAY if frequency == "D" else MONTH, timezone=zone)
    if sent == "with a gap first":
        values[0] = float("nan")
    when = {"times": times} if sent == "timed" else {"start": times[0] / 1000}
    send(service, Segment("a", values, source="till" if sent == "from a source" else None, **when))
    ask(service, "a")
    rows = download(client, "forecasts", format="parquet")
    assert [row["time"].timestamp() for row in rows] == [d.timestamp() for d in dates[count:]]
