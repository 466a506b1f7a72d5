import contextlib
import os
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from app.api.application import create_app
from app.service.core import Service
from app.settings import Settings
from benchmarks import programs
from tests.fakes import LastValue

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Tests in these folders that use `service_settings`, as `service` and `client` do, run on both.
ON_BOTH_DATABASES = ("service", "store", "workers", "production")


def pytest_generate_tests(metafunc):
    area = metafunc.definition.path.parent.name
    on_both = area in ON_BOTH_DATABASES and not metafunc.definition.get_closest_marker(
        "sqlite_only"
    )
    if "database" in metafunc.fixturenames and on_both:
        metafunc.parametrize("database", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture(scope="session")
def server_programs():
    if missing := [name for name in programs.PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"{', '.join(missing)} not on PATH: see .ci/install-programs")


@pytest.fixture(scope="session")
def postgres(server_programs):
    with programs.own_postgres("fsync=off") as running:
        yield running


@pytest.fixture
def database(request):
    """The URL of an empty PostgreSQL database, or None for the embedded one."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return None
    url = request.getfixturevalue("postgres").url
    programs.execute(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return url


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, for the tests that need real series."""
    folder = os.environ.get("AFTERCAST_TEST_DATA")
    if not folder:
        pytest.skip("set AFTERCAST_TEST_DATA to a folder of public data sets")
    return Path(folder)


@pytest.fixture
def service_settings(tmp_path, database):
    return Settings(
        data_dir=tmp_path / "data",
        cache_dir=tmp_path / "cache",
        database_url=database,
        redis_url=None,
        backbone="last-value",
        other_backbones=["other"],
        threads=1,
    )


@pytest.fixture
def open_service(service_settings, monkeypatch):
    """Opens services on one store, as replicas or restarts would, with the instant backbone."""
    monkeypatch.setattr("app.service.core.load_backbone", lambda name, **_: LastValue(name))
    with contextlib.ExitStack() as stack:

        def open_one(**changes):
            service = Service(service_settings.model_copy(update=changes))
            stack.callback(service.close)
            service.database.migrate()
            return service

        yield open_one


@pytest.fixture
def service(open_service):
    return open_service()


@pytest.fixture
def client(service):
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000") as client:
        yield client
