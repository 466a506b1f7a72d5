import contextlib

import pytest
from fastapi.testclient import TestClient

from app.api.application import create_app


@pytest.fixture
def open_client(open_service):
    """Starts a replica with other settings."""
    with contextlib.ExitStack() as stack:

        def open_one(**changes):
            app = create_app(open_service(**changes))
            return stack.enter_context(TestClient(app, "http://127.0.0.1:8000"))

        yield open_one
