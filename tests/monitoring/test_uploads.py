import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from app.api.application import create_app
from app.api.routes.files import Upload
from tests.formats.reading import CLEAN, VALUES, glucose_trace, table

URL = "/v1/collections/c"


def upload(client, content, name="cpu.csv", **options):
    return client.post(f"{URL}/files", files={"file": (name, content.encode())}, params=options)


def readings(client, series):
    return client.get(f"{URL}/readings", params={"series": series}).json()["values"]


def test_when_a_file_is_uploaded_then_its_collection_is_made_and_the_reading_reported(client):
    answer = upload(client, CLEAN + "2024-01-13 00:10:00,\n").json()
    assert Upload.model_validate(answer).model_dump() == answer
    assert (answer["created"], answer["step"], answer["accepted"]) == (True, 300, 4)
    assert (answer["ids"], answer["left_out"]) == (["cpu"], {"no finite value": 1})
    assert readings(client, "cpu") == VALUES
    again = upload(client, CLEAN).json()
    assert (again["created"], again["changed"]) == (False, 0)


def test_when_the_file_has_another_unit_then_it_is_converted_to_the_collections(client):
    client.put(URL, json={"step": "5m", "profile": "cgm", "unit": "mmol/L"})
    times, values = glucose_trace()
    answer = upload(client, table("time,glucose (mg/dL)", times, values), series="p1").json()
    assert (answer["file_unit"], answer["unit"], answer["profile"]) == ("mg/dL", "mmol/L", "cgm")
    assert readings(client, "p1") == pytest.approx(np.array(values) / 18.016)


def test_when_the_dates_are_ambiguous_then_the_parameter_that_settles_it_is_named(client):
    content = "time,value\n03-04-2025 11:15 PM,1\n03-04-2025 11:20 PM,2\n"
    refused = upload(client, content)
    assert refused.status_code == 422
    assert "day_first=false" in refused.json()["detail"]
    assert "--" not in refused.json()["detail"]
    assert upload(client, content, day_first="true").json()["first"] == "2025-04-03T23:15:00Z"


def test_when_columns_are_named_then_only_those_are_read(client):
    content = "time,a,b,c\n2025-01-01 00:00,1,2,3\n2025-01-01 00:05,4,5,6\n"
    assert upload(client, content, value_columns=["a", "c"], step="5m").json()["ids"] == ["a", "c"]


def test_when_the_readings_are_refused_then_no_collection_is_left_behind(open_service):
    content = "time,a,b\n2025-01-01 00:00,1,2\n2025-01-01 00:05,4,5\n"
    app = create_app(open_service(max_live_series=1))
    with TestClient(app, base_url="http://127.0.0.1:8000") as client:
        assert upload(client, content).status_code == 413
        assert client.get(URL).status_code == 404
        assert upload(client, CLEAN, step="1m").json()["step"] == 60


@pytest.mark.parametrize(
    ("content", "options", "status"),
    [("", {}, 422), (CLEAN, {"stepp": 1}, 422), (CLEAN, {"step": "1m"}, 409)],
)
def test_when_the_upload_is_wrong_then_it_is_refused(client, content, options, status):
    client.put(URL, json={"step": "5m"})
    assert upload(client, content, **options).status_code == status
    assert client.get(URL).json()["series"] == 0


@pytest.mark.parametrize(
    "body",
    [
        {"content": CLEAN},
        {"data": {"file": CLEAN}},
        {
            "content": "--x\r\nnonsense",
            "headers": {"content-type": "multipart/form-data; boundary=x"},
        },
    ],
)
def test_when_the_body_holds_no_file_then_it_is_a_client_error(client, body):
    assert client.post(f"{URL}/files", **body).is_client_error


@pytest.mark.parametrize(
    "values",
    [np.random.default_rng(0).uniform(2, 30, 60), np.linspace(1.2, 1.6, 60)],
    ids=["busy processor", "idle processor"],
)
def test_when_a_file_is_clearly_not_glucose_then_a_cgm_collection_refuses_it(client, values):
    client.put(URL, json={"step": "5m", "profile": "cgm"})
    rows = "".join(f"{1_700_000_100 + 300 * k},{value:.2f}\n" for k, value in enumerate(values))
    refused = upload(client, f"time,value\n{rows}")
    assert (refused.status_code, "glucose" in refused.text) == (422, True)
    assert client.get(URL).json()["series"] == 0


def test_when_an_upload_names_a_zone_then_its_series_keeps_that_local_time(client):
    client.put(URL, json={"step": "5m"})
    upload(client, CLEAN, timezone="Asia/Tokyo")
    assert client.get(f"{URL}/series").json()["series"][0]["timezone"] == "Asia/Tokyo"


@pytest.mark.parametrize("frequency", ["MS", "ME", "BME"])
def test_when_months_come_in_any_order_then_each_has_a_slot_of_its_own(client, frequency):
    months = pd.date_range("2000-02-01", periods=241, freq=frequency)
    for part in (slice(120, None), slice(1, 120), slice(0, 1)):
        upload(client, table("Month,y", months[part], range(241)[part]))
    assert client.get(URL).json()["step"] == 2_629_746
    stored = client.get(f"{URL}/readings", params={"series": "cpu"}).json()
    assert stored["values"] == list(range(241))
    assert pd.to_datetime(stored["timestamps"]).diff()[1:].nunique() == 1


@pytest.mark.parametrize(
    ("frequency", "count", "options", "horizon"),
    [
        ("D", 400, {}, 20),
        ("D", 30, {}, 12),
        ("D", 1000, {}, 64),
        ("5min", 400, {}, 64),
        ("D", 400, {"horizon": 7}, 7),
        ("h", 336, {}, 24),
    ],
)
def test_when_an_upload_makes_a_collection_then_its_horizon_suits_the_history(
    client, frequency, count, options, horizon
):
    content = table("ds,y", pd.date_range("2020", periods=count, freq=frequency), range(count))
    assert upload(client, content, **options).is_success
    assert client.get(URL).json()["horizon"] == horizon
    assert upload(client, content, **options).is_success
    assert "leave out horizon" in upload(client, content, horizon=3).json()["detail"]
