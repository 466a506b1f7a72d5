import gzip
import json
import time

import pytest

from app.errors import Unauthorized
from app.service import catalog, erasure, nightscout
from tests.api.callers import bearer, uploader
from tests.scenes import START, STEP, create, stored

URL = "/v1/collections/c"
ENTRIES = "/api/v1/entries"
ADMIN_KEY = "k" * 32
ADMIN = bearer(ADMIN_KEY)


@pytest.fixture
def client(service, open_client):
    create(service, profile="cgm")
    return open_client(host="0.0.0.0", admin_key=ADMIN_KEY)


def add_target(client, series="p1", url=URL, **more):
    return client.post(f"{url}/nightscout-targets", json={"series": series, **more}, headers=ADMIN)


@pytest.fixture
def phone(client):
    return uploader(add_target(client, timezone="Europe/Berlin").json()["secret"])


def entry(slot, sgv, **more):
    return {"type": "sgv", "date": (START + slot * STEP) * 1000, "sgv": sgv, "noise": 1} | more


@pytest.mark.parametrize("ending", ["", "/", ".json"])
def test_when_one_entry_is_posted_then_it_joins_the_targets_series(service, client, phone, ending):
    shouted = {"API-SECRET": phone["api-secret"].upper()}
    answer = client.post(
        ENTRIES + ending, json=entry(0, 120.5), headers=shouted, follow_redirects=False
    )
    assert (answer.status_code, [len(each["_id"]) for each in answer.json()]) == (200, [24])
    assert stored(service, "p1") == [120.5]
    [series] = client.get(f"{URL}/series", headers=ADMIN).json()["series"]
    assert series["timezone"] == "Europe/Berlin"


def test_when_a_batch_holds_unusable_entries_then_each_is_acknowledged_and_the_rest_stored(
    service, client, phone
):
    ahead = entry(0, 99, date=(time.time() + 1e7) * 1000)
    batch = [entry(3, 130), entry(2, 5), entry(1, 200, type="mbg"), entry(0, 110), ahead, {}]
    answer = client.post(
        ENTRIES,
        content=gzip.compress(json.dumps(batch).encode()),
        headers=phone | {"content-type": "application/json", "content-encoding": "gzip"},
    )
    assert (answer.status_code, len(answer.json())) == (200, len(batch))
    assert stored(service, "p1") == [110, 130]


def test_when_a_backfill_repeats_readings_under_another_device_then_they_count_once(
    service, client, phone
):
    for device in ("xDrip", "Juggluco"):
        batch = [entry(slot, 100 + slot % 50, device=device) for slot in range(10_440)][::-1]
        assert len(client.post(ENTRIES, json=batch, headers=phone).json()) == 10_440
    assert stored(service, "p1") == [100 + slot % 50 for slot in range(10_440)]


def test_when_the_collection_is_in_mmol_then_uploads_are_converted(service, client):
    create(service, "si", profile="cgm", unit="mmol/L")
    phone = uploader(add_target(client, url="/v1/collections/si").json()["secret"])
    client.post(ENTRIES, json=[entry(0, 180.16)], headers=phone)
    assert stored(service, "p1", "si") == pytest.approx([10])


def test_when_an_app_makes_its_other_calls_then_they_succeed_and_store_nothing(
    service, client, phone
):
    for path in ("status", "status.json", "experiments/test"):
        assert client.get(f"/api/v1/{path}", headers=phone).json()["status"] == "ok"
    for path in ("devicestatus", "treatments", "profile"):
        answer = client.post(f"/api/v1/{path}", json=[{"insulin": 2}, {}], headers=phone)
        assert (answer.status_code, len(answer.json())) == (200, 2)
    assert catalog.get_collection(service, "c")["series"] == 0


def test_when_a_target_is_listed_or_deleted_then_its_secret_is_hidden_and_stops_working(client):
    made = add_target(client).json()
    phone = uploader(made.pop("secret"))
    assert client.get(f"{URL}/nightscout-targets", headers=ADMIN).json() == {"targets": [made]}
    assert client.get("/api/v1/status", headers=phone).status_code == 200
    client.delete(f"{URL}/nightscout-targets/{made['id']}", headers=ADMIN)
    assert client.get("/api/v1/status", headers=phone).status_code == 401


def test_when_a_series_is_erased_during_an_upload_then_it_does_not_come_back(
    service, client, phone
):
    target = nightscout.find_target(service, phone["api-secret"])
    erasure.erase_series(service, "c", "p1")
    with pytest.raises(Unauthorized):
        nightscout.upload(service, target, [entry(0, 100)])
    assert catalog.get_collection(service, "c")["series"] == 0


def test_when_the_id_is_blocked_or_the_collection_is_not_glucose_then_no_target_is_made(
    service, client
):
    create(service, "cpu")
    erasure.erase_series(service, "c", "gone", block=True)
    assert add_target(client, "gone").status_code == 409
    assert add_target(client, url="/v1/collections/cpu").status_code == 409
