import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.callers import bearer, signed
from tests.scenes import START, ask, create, send, stepped, stored

URL = "/v1/collections/c"
ADMIN_KEY = "k" * 32
ADMIN = bearer(ADMIN_KEY)
OTHER_SECRET = "whsec_" + base64.b64encode(bytes(range(24))).decode()


@pytest.fixture
def client(service, open_client):
    create(service)
    return open_client(host="0.0.0.0", admin_key=ADMIN_KEY)


def add_secret(client, **body):
    return client.post(f"{URL}/webhook-secrets", json=body, headers=ADMIN)


@pytest.fixture
def secret(client):
    return add_secret(client).json()["secret"]


def readings(value):
    return json.dumps({"series": [{"id": "a", "start": START, "values": [value]}]})


def deliver(client, body, delivery, *secrets, route="readings"):
    return client.post(f"{URL}/{route}", content=body, headers=signed(body, delivery, *secrets))


def test_when_a_delivery_comes_again_then_it_does_not_undo_a_revision(service, client, secret):
    assert deliver(client, readings(100), "1", secret).json()["accepted"] == 1
    assert deliver(client, readings(105), "2", secret).json()["changed"] == 1
    again = deliver(client, readings(100), "1", secret).json()
    assert (again["duplicate"], again["accepted"], stored(service, "a")) == (True, 0, [105])


def test_when_outcomes_are_signed_then_they_count_once(service, client, secret):
    send(service, stepped("a", [1, 2]))
    outcome = {"forecast_id": ask(service, "a")["forecast_id"], "values": [3]}
    body = json.dumps({"outcomes": [outcome]})
    answers = [deliver(client, body, "1", secret, route="outcomes").json() for _ in range(2)]
    assert [answer["accepted"] for answer in answers] == [1, 0]
    assert stored(service, "a") == [1, 2, 3]


def test_when_a_delivery_was_refused_then_its_retry_is_applied(service, client, secret):
    ahead = json.dumps({"series": [{"id": "a", "start": 2**33, "values": [1]}]})
    assert deliver(client, ahead, "1", secret).status_code == 422
    assert deliver(client, readings(7), "1", secret).json()["accepted"] == 1


def test_when_a_secret_is_rotated_then_both_work_until_the_old_one_is_deleted(client):
    old, new = add_secret(client).json(), add_secret(client, secret=OTHER_SECRET).json()
    signers = ([old["secret"]], [OTHER_SECRET], [old["secret"], OTHER_SECRET])

    def statuses():
        return [deliver(client, readings(1), "1", *each).status_code for each in signers]

    assert statuses() == [200, 200, 200]
    assert client.delete(f"{URL}/webhook-secrets/{old['id']}", headers=ADMIN).status_code == 204
    assert statuses() == [401, 200, 200]
    listed = client.get(f"{URL}/webhook-secrets", headers=ADMIN).json()
    assert listed == {"secrets": [{"id": new["id"], "created": new["created"]}]}


@pytest.mark.parametrize(
    "change",
    [
        {"webhook-id": "2"},
        {"webhook-id": ""},
        {"webhook-timestamp": "soon"},
        {"webhook-timestamp": "1e999"},
        {"webhook-timestamp": "nan"},
        {"webhook-signature": ""},
        {"webhook-signature": "v1"},
        {"webhook-signature": "v1,a,b ,"},
        {"webhook-signature": b"v1,\xff"},
    ],
)
def test_when_a_header_is_altered_then_nothing_is_stored(client, secret, change):
    headers = signed(readings(1), "1", secret) | change
    assert client.post(f"{URL}/readings", content=readings(1), headers=headers).status_code == 401
    assert client.get(URL, headers=ADMIN).json()["series"] == 0


def test_when_the_body_the_time_or_the_secret_is_wrong_then_even_a_key_does_not_help(
    client, secret
):
    now, body = datetime.now(UTC), readings(1)
    for headers in (
        signed(readings(2), "1", secret),
        signed(body, "1", secret, at=now - timedelta(minutes=6)),
        signed(body, "1", secret, at=now + timedelta(minutes=6)),
        signed(body, "1", OTHER_SECRET),
    ):
        answer = client.post(f"{URL}/readings", content=body, headers=headers | ADMIN)
        assert answer.status_code == 401


def test_when_the_collection_is_absent_then_the_refusal_does_not_show_that(client, secret):
    headers = signed("{}", "1", OTHER_SECRET)
    answers = {
        client.post(f"/v1/collections/{name}/readings", content="{}", headers=headers).text
        for name in ("c", "absent", "%00")
    }
    assert len(answers) == 1


@pytest.mark.parametrize("weak", ["", "whsec_", "whsec_c2hvcnQ=", "not base64 at all, é" * 3])
def test_when_a_secret_is_weak_or_malformed_then_it_is_refused(client, weak):
    assert add_secret(client, secret=weak).status_code == 422
