"""What the commands leave behind when a write fails or they are stopped."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from aftercast.cli.outputs import TABLES, checked_output
from app.errors import InvalidInput


def write(path, data):
    checked_output("--out", path, endings=TABLES, inputs=[]).write(data)


def test_when_a_write_fails_then_the_old_file_stays_and_no_other_appears(tmp_path):
    old, limits = tmp_path / "old.csv", resource.getrlimit(resource.RLIMIT_FSIZE)
    old.write_text("kept")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        for path in (old, tmp_path / "new.csv"):
            with pytest.raises(InvalidInput, match="cannot write"):
                write(path, bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {old: "kept"}


@pytest.mark.parametrize("folder_mode", [0o700, 0o500])
def test_when_the_output_is_a_link_then_its_file_is_written_and_stays_private(
    tmp_path, folder_mode
):
    file, link = tmp_path / "file", tmp_path / "link.csv"
    file.touch(0o640)
    link.symlink_to(file)
    tmp_path.chmod(folder_mode)
    write(link, b"new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


def test_when_the_output_is_a_pipe_or_standard_output_then_its_reader_gets_it(tmp_path, capfd):
    pipe, link = tmp_path / "pipe.csv", tmp_path / "link.csv"
    os.mkfifo(pipe)
    link.symlink_to("/dev/stdout")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        write(pipe, b"piped")
    write(link, b"printed")
    assert (read.result(), capfd.readouterr().out) == ("piped", "printed")
