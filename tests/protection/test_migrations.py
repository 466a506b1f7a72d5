import gzip
import json

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fastapi.testclient import TestClient
from sqlalchemy import create_engine, text

from app.api.application import create_app
from app.store.tables import metadata
from tests.api.callers import bearer, signed, uploader
from tests.protection.stored import FOLDER
from tests.scenes import ask, send, stepped

URL = "/v1/collections/c"


def differences(service):
    with service.database.read() as connection:
        return compare_metadata(MigrationContext.configure(connection), metadata)


def clauses(connection):
    query = "SELECT name, sql FROM sqlite_master WHERE sql > '' AND name != 'alembic_version'"
    rows = connection.execute(text(query))
    return {name: {line.strip(" \t,") for line in sql.splitlines()} for name, sql in rows}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_when_the_migrations_have_run_then_the_schema_is_that_of_the_tables(service):
    assert differences(service) == []


def test_when_the_migrations_have_run_then_what_alembic_does_not_compare_matches_too(service):
    """Such as AUTOINCREMENT, and an index's WHERE."""
    with create_engine("sqlite://").connect() as declared, service.database.read() as migrated:
        metadata.create_all(declared)
        assert clauses(migrated) == clauses(declared)


@pytest.mark.parametrize("version", ["0.1"])
def test_when_a_stored_database_is_opened_then_all_that_it_held_still_works(
    service_settings, open_service, version
):
    expected = json.loads((FOLDER / f"{version}.json").read_text())
    service_settings.data_dir.mkdir()
    contents = gzip.decompress((FOLDER / f"{version}.db.gz").read_bytes())
    (service_settings.data_dir / "aftercast.db").write_bytes(contents)
    service = open_service()
    assert differences(service) == []

    client = TestClient(create_app(service), headers=bearer(expected["key"]))
    assert client.get(f"{URL}/readings?series=a").json()["values"] == expected["values"]
    served = client.get(f"{URL}/forecasts/{expected['forecast_id']}").json()
    assert served["point"] == expected["point"]
    assert client.get(f"{URL}/scores").json()["forecasts"] == 1
    assert client.get(URL).json()["corrector"]["windows"] > 0
    assert ask(service, "a", method="race-tf")["evidence"]["neighbors"] > 0
    assert send(service, stepped("gone", [100])).blocked == 1
    assert client.get("/api/v1/status", headers=uploader(expected["nightscout"])).is_success
    body = '{"series": []}'
    headers = signed(body, "1", expected["webhook"])
    assert client.post(f"{URL}/readings", content=body, headers=headers).is_success
