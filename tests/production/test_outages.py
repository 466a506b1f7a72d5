"""Each fault gives a clear error, and the service recovers without a restart."""

import contextlib
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import text, update

from app.api.application import create_app
from app.backbones.registry import load_backbone
from app.errors import Conflict, InvalidInput, Unavailable
from app.service import health, jobs
from app.store import tables
from app.store.database import Database
from benchmarks import programs
from benchmarks.server import wait_for
from tests.scenes import ask, create, run_jobs, send, stepped, wave
from workers import fit

READINGS = "/v1/collections/c/readings"


def upload(client, series, count=3):
    values = np.random.default_rng(0).normal(size=count).tolist()
    return client.post(READINGS, json={"series": [{"id": series, "start": 0, "values": values}]})


def listed(client):
    return [series["id"] for series in client.get("/v1/collections/c/series").json()["series"]]


def test_when_the_disk_is_full_then_writes_are_refused_until_there_is_room(
    database, small_disk, open_service
):
    if database:
        service = open_service(database_url=f"{database}?options=-cdefault_tablespace%3Dsmall")
    else:
        service = open_service(data_dir=small_disk)
    create(service)
    ballast = small_disk / "ballast"
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000") as client:
        assert upload(client, "before").is_success
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free))
        refused = upload(client, "during", 50_000)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert ("No space left" if database else "disk is full") in refused.json()["detail"]
        unstored = {"series": [{"id": "before"}], "store": False}
        assert client.post("/v1/collections/c/forecasts", json=unstored).is_success
        ballast.unlink()
        assert upload(client, "after", 50_000).is_success
        assert listed(client) == ["before", "after"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["restart", "crash"])
def test_when_postgres_goes_down_then_calls_are_refused_until_it_is_back(postgres, how, request):
    url = programs.new_database(postgres)
    service = request.getfixturevalue("open_service")(database_url=url)
    create(service)
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000") as client:
        assert upload(client, "before").is_success
        postgres.stop(how)
        try:
            refused = upload(client, "during")
            assert refused.status_code == client.get("/readyz").status_code == 503
            assert refused.json()["detail"].startswith("The database failed")
            assert client.get("/healthz").is_success
        finally:
            postgres.start()
        wait_for(lambda: client.get("/readyz").is_success, "readiness")
        assert upload(client, "after").is_success
        assert listed(client) == ["before", "after"]


def test_when_postgres_hangs_then_readiness_fails_and_threads_do_not_pile_up(
    postgres, request, monkeypatch
):
    service = request.getfixturevalue("open_service")(database_url=programs.new_database(postgres))
    server = psutil.Process(postgres.process.pid)
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000") as client:
        wait_for(lambda: client.get("/readyz").is_success, "readiness")
        monkeypatch.setattr(health, "READY_SECONDS", 0.2)
        with ThreadPoolExecutor(1) as caller, contextlib.ExitStack() as hung:
            caller.submit(client.get, "/healthz").result()
            threads = threading.active_count()
            for process in (server, *server.children()):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
                    hung.callback(process.resume)
            for _ in range(5):
                refused = caller.submit(client.get, "/readyz").result(20)
                assert refused.status_code == 503
                assert "did not answer" in refused.json()["detail"]
            assert threading.active_count() <= threads
        wait_for(lambda: client.get("/readyz").is_success, "readiness")


@pytest.mark.parametrize("suffix", [".onnx", ".json"])
def test_when_the_graph_cache_is_corrupt_then_it_is_built_again(tiny, tmp_path, suffix):
    def forecast():
        backbone = load_backbone(tiny["AFTERCAST_BACKBONE"], cache_dir=tmp_path, threads=1)
        return backbone.forecast(wave(64)[None], 8).tolist()

    before = forecast()
    [cached] = (tmp_path / "graphs").glob(f"*{suffix}")
    whole = cached.read_bytes()
    cached.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\xff"))
    assert forecast() == before
    assert cached.read_bytes() == whole


def test_when_the_stored_corrector_is_corrupt_then_frozen_is_served_until_the_next_fit(
    service, open_service, monkeypatch
):
    monkeypatch.setattr(fit, "TRAINERS", {})
    create(service)
    send(service, stepped("a", wave(250)))
    jobs.request_fit(service, "c")
    run_jobs(service)
    with service.database.write() as connection:
        connection.execute(update(tables.corrector_files).values(data=b"\xff\x00 damaged"))
    restarted = open_service()
    answer = ask(restarted, "a")
    assert answer["method"] == "frozen"
    assert "the corrector failed" in answer["evidence"]["reason"]
    jobs.request_fit(restarted, "c")
    run_jobs(restarted)
    assert ask(restarted, "a")["method"] != "frozen"


def test_when_the_database_file_is_damaged_then_the_error_says_so(tmp_path):
    (tmp_path / "store.db").write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match="file is not a database"):
        Database(f"sqlite:///{tmp_path / 'store.db'}").migrate()


@pytest.mark.parametrize(
    "url", ["mysql://me:hunter2@db/x", "hunter2", "sqlite://", "postgres://h:x"]
)
def test_when_the_database_url_is_wrong_then_the_error_names_the_setting_and_no_password(url):
    with pytest.raises(InvalidInput, match="AFTERCAST_DATABASE_URL") as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


def refusal_of(url, kind):
    with contextlib.closing(Database(url)) as database, pytest.raises(kind) as refusal:
        database.migrate()
    [line] = str(refusal.value).splitlines()
    return line


def test_when_a_newer_release_wrote_the_store_then_one_line_says_so(service):
    with service.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer Aftercast (schema 9999)" in refusal_of(service.settings.sql_url, Conflict)


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_when_the_database_is_not_utf8_then_one_line_says_so(postgres, encoding):
    url = programs.new_database(postgres, f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    assert f"encoding is {encoding}" in refusal_of(url, InvalidInput)


def test_when_the_role_has_no_rights_then_one_line_says_so(postgres):
    url = programs.new_database(postgres)
    programs.execute(url, "CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    as_guest = url.replace("aftercast@", "guest@")
    assert "permission denied for schema public" in refusal_of(as_guest, InvalidInput)
    with contextlib.closing(Database(url)) as owned:
        owned.migrate()
    assert "permission denied for table" in refusal_of(as_guest, InvalidInput)
