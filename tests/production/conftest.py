import contextlib
import shutil
import subprocess

import pytest

from benchmarks import programs
from benchmarks.server import tiny_backbone

SMALL_DISK = "6m"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The environment of a real server, on a tiny checkpoint."""
    return tiny_backbone(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def redis(server_programs):
    with programs.own_redis() as running:
        yield running


@contextlib.contextmanager
def mounted(folder):
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={SMALL_DISK}", "tmpfs", folder]
    try:
        subprocess.run(mount, check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        pytest.skip("mounting a small file system needs root on Linux")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def small_disk(tmp_path, database, request):
    """A file system of a few megabytes, in memory. On PostgreSQL it is the tablespace `small`."""
    home = request.getfixturevalue("postgres").folder if database else tmp_path
    with mounted(home / "small") as folder:
        if database:
            shutil.chown(folder, home.owner())
            programs.execute(database, f"CREATE TABLESPACE small LOCATION '{folder}'")
        yield folder
        if database:
            programs.execute(database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            programs.execute(database, "DROP TABLESPACE small")
            programs.execute(database, "CHECKPOINT")  # or recovery from a crash would look for it
