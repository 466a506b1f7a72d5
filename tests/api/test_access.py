import time

import pytest
from fastapi.testclient import TestClient

from app.api import access
from app.api.application import create_app
from app.errors import Unavailable
from app.service import keys
from tests.api.callers import bearer, keyed
from tests.scenes import create

URL = "/v1/collections"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "http://127.0.0.1:8000", "sec-fetch-site": "same-origin"}, 200),
        ({"sec-fetch-site": "none"}, 200),
        ({"host": "rebound.example:8000"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"host": "localhost.example", "origin": "http://localhost.example"}, 403),
        ({"host": ""}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "http://127.0.0.1:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"x-forwarded-for": "192.0.2.1"}, 401),
        ({"x-forwarded-proto": "https"}, 401),
        ({"forwarded": "for=192.0.2.1"}, 401),
        ({"x-real-ip": "192.0.2.1"}, 401),
        ({"via": "1.1 proxy"}, 401),
        ({"authorization": "Bearer guess"}, 401),
        ({"authorization": "Basic YTpi"}, 401),
    ],
)
def test_when_there_are_no_keys_then_only_a_direct_local_caller_gets_in(client, headers, status):
    answer = client.get(URL, headers=headers)
    assert answer.status_code == status
    assert "access-control-allow-origin" not in answer.headers
    assert answer.headers["cache-control"] == "no-store"


def test_when_a_proxy_leaves_no_mark_but_its_protocol_then_a_key_is_needed(service):
    app = create_app(service)

    async def over_http_1_0(scope, receive, send):
        await app(scope | {"http_version": "1.0"}, receive, send)

    assert TestClient(over_http_1_0, "http://127.0.0.1").get(URL).status_code == 401


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "ward.example"])
def test_when_the_address_is_not_loopback_then_nobody_gets_in_until_there_is_a_key(
    service, open_client, host
):
    client = open_client(host=host)
    refused = client.get(URL)
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    assert client.get("/healthz").status_code == 200
    headers = keyed(service, "forecast") | {"host": "ward.example", "via": "1.1 proxy"}
    assert client.get(URL, headers=headers).status_code == 200


def test_when_the_operator_sets_an_admin_key_then_only_it_gets_in(open_client):
    client = open_client(admin_key="k" * 32)
    assert client.get(URL, headers=bearer("k" * 32)).status_code == 200
    assert client.get(URL).status_code == 401
    assert "kkkk" not in client.app.state.service.settings.model_dump_json()


def test_when_the_last_key_is_revoked_then_every_replica_refuses_it_and_stays_closed(
    service, open_client, monkeypatch
):
    made = keys.create_key(service.database, "test", roles=["admin"], collections=None)
    # With the background refresh out of the way, the deadline alone has to hold.
    monkeypatch.setattr(keys, "REFRESH_SECONDS", 3600)
    monkeypatch.setattr(keys, "REVOCATION_SECONDS", 0.05)
    replicas = [open_client(), open_client()]
    assert [each.get(URL, headers=bearer(made.key)).status_code for each in replicas] == [200, 200]
    keys.revoke_key(service.database, made.id)
    time.sleep(0.06)
    for each in replicas:
        assert each.get(URL, headers=bearer(made.key)).status_code == 401
        assert each.get(URL).status_code == 401


def test_when_the_keys_cannot_be_read_then_only_metrics_answers(service, client, monkeypatch):
    def fail(_):
        raise Unavailable("The database failed.")

    headers = keyed(service, "admin")
    assert client.get(URL, headers=headers).status_code == 200
    monkeypatch.setattr(keys, "REVOCATION_SECONDS", 0)
    monkeypatch.setattr(keys, "list_keys", fail)
    assert client.get(URL, headers=headers).status_code == 503
    assert client.get("/metrics", headers=headers).status_code == 200
    assert client.get("/metrics").status_code == 401


def test_when_a_key_is_known_then_checking_it_takes_no_thread(service, open_client, monkeypatch):
    create(service)
    headers = keyed(service, "forecast")
    monkeypatch.setattr(keys, "REVOCATION_SECONDS", 3600)
    client = open_client()
    monkeypatch.setattr(access, "run_in_threadpool", None)
    body = {"series": [{"values": [1, 2]}]}
    assert client.post(f"{URL}/c/forecasts", json=body, headers=headers).status_code == 200


def test_when_a_caller_has_no_key_then_its_body_is_not_read(open_client):
    client = open_client(host="0.0.0.0", max_body_bytes=10)
    assert client.post(f"{URL}/c/readings", json={"series": [1] * 100}).status_code == 401
