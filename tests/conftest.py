import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, for the tests that need real series."""
    folder = os.environ.get("AFTERCAST_TEST_DATA")
    if not folder:
        pytest.skip("set AFTERCAST_TEST_DATA to a folder of public data sets")
    return Path(folder)
