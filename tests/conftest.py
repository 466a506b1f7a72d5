import contextlib
import os
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from app.api.application import create_app
from app.service.core import Service
from app.settings import Settings
from tests.fakes import LastValue

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, for the tests that need real series."""
    folder = os.environ.get("AFTERCAST_TEST_DATA")
    if not folder:
        pytest.skip("set AFTERCAST_TEST_DATA to a folder of public data sets")
    return Path(folder)


@pytest.fixture
def service_settings(tmp_path):
    return Settings(
        data_dir=tmp_path / "data",
        cache_dir=tmp_path / "cache",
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
