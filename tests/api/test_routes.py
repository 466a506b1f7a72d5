import gzip
import json

import pytest
from fastapi.testclient import TestClient

from app.api import schemas
from app.api.application import create_app
from tests.scenes import START, wave

URL = "/v1/collections/c"
JSON = {"content-type": "application/json"}
NAME = 'cpu{pod="a/b é"}'


@pytest.fixture(autouse=True)
def collection(client):
    settings = {"step": "5m", "context": 32, "horizon": 8, "profile": "cgm"}
    assert client.put(URL, json=settings).json()["step"] == 300


def parsed(schema, response):
    """The answer, having checked that the OpenAPI page describes every field of it."""
    assert response.is_success, response.text
    body = response.json()
    assert json.loads(schema.model_validate(body).model_dump_json()) == body
    return body


def test_when_a_query_parameter_is_unknown_then_the_call_is_refused(client):
    erasing = client.delete(URL, params={"series": "p1"})
    assert erasing.status_code == 422
    assert "'series' is unknown. This call takes none." in erasing.json()["detail"]
    assert "takes end, series, start" in client.get(f"{URL}/scores?serie=p1").json()["detail"]
    assert client.get(URL).is_success
    assert client.get("/healthz?probe=1").is_success


def test_when_scores_have_a_time_range_then_only_forecasts_that_begin_in_it_count(client):
    def send(path, values, slot):
        segment = {"id": "p1", "start": START + 300 * slot, "values": values}
        return client.post(f"{URL}/{path}", json={"series": [segment]}).raise_for_status()

    def counted(**span):
        found = client.get(f"{URL}/scores", params=span).json()
        return found["forecasts"], found["persistence"]["mae"]

    send("forecasts", [100] * 32, 0)
    send("forecasts", [110] * 8, 32)
    send("readings", [140] * 3, 40)
    second = START + 300 * 40
    assert counted() == (2, 20)
    assert counted(end=second) == (1, 10)
    assert counted(start=second, end=second + 1) == (1, 30)
    assert counted(start=second + 0.5) == (0, None)


def test_when_an_app_goes_round_the_loop_then_every_answer_is_as_documented(client):
    values = (120 + 30 * wave(108)).tolist()
    segment = {"id": NAME, "start": "2023-11-14T23:15:00+01:00", "values": values[:100]}
    assert (
        parsed(schemas.Receipt, client.post(f"{URL}/readings", json={"series": [segment]}))[
            "accepted"
        ]
        == 100
    )
    asked = {"series": [{"id": "nobody"}, {"id": NAME}], "thresholds": [100]}
    answer = parsed(schemas.Forecasts, client.post(f"{URL}/forecasts", json=asked))
    [forecast], [error] = answer["forecasts"], answer["errors"]
    assert (error["index"], error["id"]) == (0, "nobody")
    assert [each["direction"] for each in forecast["thresholds"]] == ["below", "above"]
    outcome = {"forecast_id": forecast["forecast_id"], "values": values[100:]}
    parsed(schemas.Receipt, client.post(f"{URL}/outcomes", json={"outcomes": [outcome]}))

    named = {"series": NAME}
    assert parsed(schemas.Readings, client.get(f"{URL}/readings", params=named))["values"] == values
    assert parsed(schemas.Scores, client.get(f"{URL}/scores", params=named))["forecasts"] == 1
    assert parsed(schemas.Screen, client.get(f"{URL}/screen"))["series"] == 1
    parsed(schemas.Forecast, client.get(f"{URL}/forecasts/{forecast['forecast_id']}"))
    assert parsed(schemas.SeriesPage, client.get(f"{URL}/series"))["series"][0]["id"] == NAME
    assert len(parsed(schemas.Collections, client.get("/v1/collections"))["collections"]) == 1
    assert NAME not in (metrics := client.get("/metrics").text)
    assert 'aftercast_forecasts_total{applied="frozen",asked="auto"} 1' in metrics
    assert client.delete(f"{URL}/series", params=named).status_code == 204
    assert client.delete(URL).status_code == 204
    assert client.get(URL).status_code == 404


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (f'"start": {START}, "values": [1, NaN]', "values[1]: Input should be a finite number"),
        (f'"start": {START}, "values": [1e999]', "finite"),
        (f'"start": {START}, "values": ["1"]', "valid number"),
        (f'"start": {START}, "values": [true]', "valid number"),
        (f'"start": {START}000, "values": [1]', "not milliseconds"),
        ('"start": "2023-01-01T00:00:00", "values": [1]', "offset"),
        ('"values": [1]', "either start or timestamps"),
        (f'"timestamps": [{START}], "values": [1, 2]', "1 timestamps for 2 values"),
        (f'"start": {START}, "values": [1], "timezone": "Mars"', "IANA"),
        (f'"start": {START}, "values": [1], "colour": 1', "colour: there is no such field"),
    ],
)
@pytest.mark.parametrize("route", ["readings", "forecasts"])
def test_when_a_series_is_malformed_then_the_problem_names_it_and_the_cause(
    client, route, fields, cause
):
    answer = client.post(
        f"{URL}/{route}", content=f'{{"series": [{{"id": "p1", {fields}}}]}}', headers=JSON
    )
    assert (answer.status_code, answer.headers["content-type"]) == (422, "application/problem+json")
    assert "'p1'" in answer.json()["detail"]
    assert cause in answer.json()["detail"]
    assert client.get(URL).json()["series"] == 0


def test_when_no_series_can_be_forecast_then_the_status_is_a_refusal(client):
    answer = client.post(f"{URL}/forecasts", json={"series": [{"values": [None]}, {"id": "x"}]})
    assert (answer.status_code, len(answer.json()["errors"])) == (422, 2)


def test_when_the_backbone_is_not_allowed_then_no_path_is_read(client):
    answer = client.put(URL, json={"step": 60, "backbone": "/etc"})
    assert (answer.status_code, "not one of those allowed" in answer.text) == (422, True)


def test_when_a_body_is_gzipped_then_its_expanded_size_is_what_is_limited(open_service):
    with TestClient(create_app(open_service(max_body_bytes=1000)), "http://127.0.0.1") as client:
        statuses = [
            client.post(
                f"{URL}/readings",
                content=gzip.compress(b'{"series": []}' + b" " * padding),
                headers=JSON | {"content-encoding": "gzip"},
            ).status_code
            for padding in (10, 100_000)
        ]
    assert statuses == [200, 413]


@pytest.mark.parametrize("damage", [lambda whole: whole[:-4], lambda whole: whole + whole])
def test_when_a_gzipped_body_is_not_one_whole_stream_then_it_is_refused(client, damage):
    body = damage(gzip.compress(b'{"series": []}'))
    headers = JSON | {"content-encoding": "gzip"}
    assert client.post(f"{URL}/readings", content=body, headers=headers).status_code == 400


def test_when_a_job_is_cancelled_then_the_list_shows_it(client):
    job = parsed(schemas.Job, client.post(f"{URL}/fit", json={}))
    assert client.post(f"{URL}/fit", json={}).json()["id"] == job["id"]
    client.post(f"/v1/jobs/{job['id']}/cancel")
    assert [j["status"] for j in parsed(schemas.Jobs, client.get("/v1/jobs"))["jobs"]] == [
        "cancelled"
    ]


def test_when_a_job_names_a_path_for_its_data_then_it_is_refused(client):
    answer = client.post("/v1/jobs", json={"kind": "backtest", "dataset": "/etc/passwd"})
    assert (answer.status_code, "not one of those named" in answer.text) == (422, True)


def test_when_a_route_fails_then_the_log_and_the_answer_hold_no_values(client, monkeypatch, caplog):
    def fail(*_, **__):
        raise ValueError(str(100 + 23.5))

    monkeypatch.setattr("app.service.scores.scores", fail)
    answer = client.get(f"{URL}/scores")
    assert answer.status_code == 500
    assert "ValueError" in caplog.text
    assert "123.5" not in caplog.text + answer.text


def test_when_the_openapi_examples_are_sent_then_they_work(client):
    described = client.get("/openapi.json").json()["components"]["schemas"]
    for route in ("Readings", "Forecasts"):
        [body] = described[f"{route}Body"]["examples"]
        assert client.post(f"{URL}/{route.lower()}", json=body).status_code == 200
