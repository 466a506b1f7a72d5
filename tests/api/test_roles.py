"""Every route against every kind of caller. A new route has to be entered in the table."""

import re

import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from app.api import application
from app.api.access import guarded_router
from app.service import jobs, nightscout, webhooks
from tests.api.callers import bearer, keyed, signed, uploader
from tests.scenes import START, create, send, stepped, stored

C = "/v1/collections/{collection}"

# Keys for collection "c", for "other", and for all collections.
ALL_ADMIN = {"all admin"}
ALL_READ = ALL_ADMIN | {"all forecast"}
ADMIN = ALL_ADMIN | {"c admin"}
READ = ADMIN | {"c forecast", "all forecast"}
WRITE = ADMIN | {"c ingest", "all ingest"}
ANY_ADMIN = ADMIN | {"other admin"}
ANY_READ = READ | {"other forecast", "other admin"}
UPLOADER = {"nightscout"}
ANYONE = None

TABLE = {
    "GET /": ANYONE,
    "GET /dashboard/{file}": ANYONE,
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /docs": ANYONE,
    "GET /docs/{file}": ANYONE,
    "GET /metrics": ALL_READ,
    "GET /v1/collections": ANY_READ,
    f"PUT {C}": ADMIN,
    f"GET {C}": READ | WRITE,
    f"DELETE {C}": ADMIN,
    f"POST {C}/readings": WRITE | {"c webhook"},
    f"POST {C}/outcomes": WRITE | {"c webhook"},
    f"POST {C}/files": WRITE,
    f"POST {C}/write": WRITE,
    f"GET {C}/readings": READ,
    f"POST {C}/forecasts": READ,
    f"GET {C}/forecasts/{{forecast_id}}": READ,
    f"GET {C}/series": READ,
    f"DELETE {C}/series": ADMIN,
    f"GET {C}/anomalies": READ,
    f"GET {C}/metrics": READ,
    f"GET {C}/export/{{table}}": READ,
    f"GET {C}/gains": READ,
    f"GET {C}/learning": READ,
    f"GET {C}/regimes": READ,
    f"GET {C}/forecasts": READ,
    f"GET {C}/screen": READ,
    f"GET {C}/scores": READ,
    f"POST {C}/exclusions": ADMIN,
    f"GET {C}/exclusions": READ,
    f"DELETE {C}/exclusions/{{exclusion_id}}": ADMIN,
    f"POST {C}/webhook-secrets": ADMIN,
    f"GET {C}/webhook-secrets": ADMIN,
    f"DELETE {C}/webhook-secrets/{{secret_id}}": ADMIN,
    f"POST {C}/nightscout-targets": ADMIN,
    f"GET {C}/nightscout-targets": ADMIN,
    f"DELETE {C}/nightscout-targets/{{target_id}}": ADMIN,
    f"POST {C}/fit": ADMIN,
    "POST /v1/jobs": ALL_ADMIN,
    # These keep to the key's own jobs: see the tests below.
    "GET /v1/jobs": ANY_READ,
    "GET /v1/jobs/{job_id}": ANY_READ,
    "POST /v1/jobs/{job_id}/cancel": ANY_ADMIN,
}
# Refused by the route itself once the caller is let in, so no call changes anything.
BODY = "{"


@pytest.fixture
def callers(service):
    headers = {"nobody": {}, "wrong key": bearer("ak_0")}
    for reach in ("c", "other", "all"):
        for role in ("ingest", "forecast", "admin"):
            collections = None if reach == "all" else [reach]
            headers[f"{reach} {role}"] = keyed(service, role, collections=collections)
    for name in ("c", "other"):
        create(service, name, profile="cgm")
        headers[f"{name} webhook"] = signed(BODY, "1", webhooks.add_secret(service, name)["secret"])
    headers["nightscout"] = uploader(nightscout.add_target(service, "other", "a")["secret"])
    return headers


def routes_of(app):
    contexts = iter_route_contexts(app.routes)
    return sorted(f"{verb} {r.path}" for r in contexts for verb in r.methods if verb != "HEAD")


def test_when_each_caller_tries_each_route_then_only_those_in_the_table_get_in(callers, client):
    routes = routes_of(client.app)
    table = TABLE | {route: UPLOADER for route in routes if " /api/v1/" in route}
    assert routes == sorted(table)
    for route in sorted(routes, key=lambda route: route == f"DELETE {C}"):
        verb, path = route.split()
        path = re.sub(r"\{.*?\}", "0", path.replace("{collection}", "c"))
        statuses = {
            caller: client.request(verb, path, headers=headers, content=BODY).status_code
            for caller, headers in callers.items()
        }
        admitted = {caller for caller, status in statuses.items() if status not in (401, 403)}
        assert admitted == (table[route] or set(callers)), route


@pytest.mark.parametrize("router", [APIRouter(), guarded_router(tag="Test")])
def test_when_a_route_declares_no_role_then_the_service_does_not_start(
    service, monkeypatch, router
):
    router.add_api_route("/forgotten", lambda: None)
    monkeypatch.setattr(application.health, "router", router)
    with pytest.raises(TypeError, match="/forgotten"):
        application.create_app(service)


def test_when_a_job_is_another_collections_then_a_key_cannot_see_or_cancel_it(
    open_service, tmp_path
):
    service = open_service(datasets={"set": tmp_path})
    own, foreign = (jobs.request_fit(service, create(service, n)["name"])["id"] for n in "co")
    shared = jobs.request_evaluation(service, "backtest", {"dataset": "set"})["id"]
    headers = keyed(service, "admin", collections=["c"])
    client = TestClient(application.create_app(service), headers=headers)
    assert [job["id"] for job in client.get("/v1/jobs").json()["jobs"]] == [own]
    assert [each["name"] for each in client.get("/v1/collections").json()["collections"]] == ["c"]
    for job, status in ((own, 200), (foreign, 404), (shared, 404)):
        assert client.get(f"/v1/jobs/{job}").status_code == status
        assert client.post(f"/v1/jobs/{job}/cancel").status_code == status
    assert {jobs.get(service, job)["status"] for job in (foreign, shared)} == {"queued"}


def test_when_a_gate_is_out_of_reach_then_it_cannot_be_borrowed_or_probed(service, callers, client):
    def borrow(lender, headers):
        body = {"step": 300, "gate_from": lender}
        return client.put("/v1/collections/c", json=body, headers=headers).status_code

    assert borrow("other", callers["c admin"]) == borrow("absent", callers["c admin"]) == 403
    assert borrow("other", keyed(service, "admin", collections=["c", "other"])) == 200


def test_when_a_key_cannot_ingest_then_a_forecast_stores_no_readings(service, callers, client):
    send(service, stepped("a", [100]))

    def ask(headers, **more):
        body = {"series": [{"id": "a", "start": START, "values": [50]}], **more}
        return client.post("/v1/collections/c/forecasts", json=body, headers=headers).status_code

    assert (ask(callers["c forecast"]), ask(callers["c forecast"], store=False)) == (403, 200)
    assert stored(service, "a") == [100]
    assert ask(keyed(service, "ingest", "forecast", collections=["c"])) == 200
    assert stored(service, "a") == [50]


def test_when_a_forecast_id_is_another_collections_then_it_resolves_to_nothing(
    service, callers, client
):
    send(service, stepped("a", [100]))
    send(service, stepped("a", [200]), name="other")
    asked = client.post(
        "/v1/collections/other/forecasts",
        json={"series": [{"id": "a"}]},
        headers=callers["other admin"],
    )
    key, headers = asked.json()["forecasts"][0]["forecast_id"], callers["c admin"]
    outcomes = {"outcomes": [{"forecast_id": key, "values": [90]}]}
    assert client.get(f"/v1/collections/c/forecasts/{key}", headers=headers).status_code == 404
    assert (
        client.post("/v1/collections/c/outcomes", json=outcomes, headers=headers).status_code == 404
    )


def test_when_a_key_is_not_an_admins_then_an_upload_creates_no_collection(service, client):
    def upload(role):
        table = "time,value\n2024-01-01T00:00Z,1\n2024-01-01T00:05Z,2\n2024-01-01T00:10Z,3\n"
        headers = keyed(service, role, collections=["new"])
        return client.post(
            "/v1/collections/new/files", files={"file": ("a.csv", table)}, headers=headers
        )

    assert (upload("ingest").is_client_error, upload("admin").status_code) == (True, 200)
