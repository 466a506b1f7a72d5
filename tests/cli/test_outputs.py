"""What the commands leave behind when a write fails or they are stopped."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from aftercast.cli import cli
from aftercast.cli.outputs import TABLES, checked_output
from app.errors import InvalidInput
from tests.backtests import readings
from tests.scenes import wave

INSTANT = """
import app.service.core
from aftercast.cli import main
from tests.fakes import LastValue
app.service.core.load_backbone = lambda name, **_: LastValue(name)
"""


def start(command, folder, *, setup="", **streams):
    readings({"a": wave(40)}).to_csv(folder / "r.csv", index=False)
    (folder / "tmp").mkdir()
    return subprocess.run(
        [sys.executable, "-c", f"{INSTANT}{setup}\nmain()", command, folder / "r.csv"],
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
        stderr=subprocess.PIPE,
        text=True,
        check=False,
        **streams,
    )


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


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_when_standard_output_is_full_then_one_line_says_so(tmp_path):
    with Path("/dev/full").open("w") as full:
        done = start("forecast", tmp_path, stdout=full)
    assert done.returncode == 1
    assert done.stderr.endswith("aftercast: cannot write the output: No space left on device.\n")


def test_when_a_studys_folder_cannot_be_made_then_the_option_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("workers.studies.study.Study.revision", lambda *_: "missing")
    (tmp_path / "file").touch()
    given = ["--profile", "smoke", "--data", str(tmp_path), "--out", str(tmp_path / "file" / "x")]
    with pytest.raises(InvalidInput, match=r"--out: cannot write .*Not a directory"):
        CliRunner().invoke(cli, ["study", "regime", *given], catch_exceptions=False)


@pytest.mark.parametrize(
    ("command", "number"), [("backtest", signal.SIGTERM), ("forecast", signal.SIGHUP)]
)
def test_when_a_command_is_stopped_then_its_copy_of_the_readings_is_gone(tmp_path, command, number):
    setup = f"""
import signal, app.service.observe
signal.signal({number}, signal.SIG_DFL)
app.service.observe.save = lambda *_: signal.raise_signal({number})
"""
    done = start(command, tmp_path, setup=setup)
    assert (done.returncode, list((tmp_path / "tmp").rglob("*.*"))) == (128 + number, [])
    assert not list((tmp_path / "tmp").glob("tmp*"))


def test_when_the_output_has_a_hard_link_then_both_names_get_it(tmp_path):
    file, link = tmp_path / "file.csv", tmp_path / "link.csv"
    file.write_text("old")
    link.hardlink_to(file)
    write(file, b"new")
    assert link.read_text() == "new"


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="only Linux has these")
def test_when_the_output_has_extended_attributes_as_access_lists_are_then_they_stay(tmp_path):
    file = tmp_path / "file.csv"
    file.touch()
    os.setxattr(file, "user.ward", b"3")
    write(file, b"new")
    assert (file.read_text(), os.getxattr(file, "user.ward")) == ("new", b"3")
