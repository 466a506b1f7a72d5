"""`aftercast backtest`: what it prints, what it writes, and its report in a browser."""

import json
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from aftercast.cli import progress
from aftercast.cli.backtest import backtest
from aftercast.cli.screen import screen
from app.errors import InvalidInput
from tests.backtests import cross_validation, instant_models, invoke, readings  # noqa: F401
from tests.scenes import HORIZON, wave
from workers.backtest import replay

pytestmark = pytest.mark.usefixtures("instant_models")

MARKUP = "<img src=x onerror=document.title=1>"
QUICK = ("--horizon", HORIZON, "--windows", 20)


@pytest.fixture
def file(tmp_path):
    readings({"=1+1": wave(500), "007": wave(500, seed=1)}).to_csv(tmp_path / "r.csv", index=False)
    return tmp_path / "r.csv"


def test_when_scores_are_exported_then_they_add_up_to_the_json_and_ids_stay_text(file, tmp_path):
    done = invoke(backtest, file, *QUICK, "--json", "--export", tmp_path / "w.csv")
    summary, windows = json.loads(done.stdout), pd.read_csv(tmp_path / "w.csv")
    assert set(windows["series"]) == {"'=1+1", "'007"}
    assert len(windows) == summary["windows"] == 20
    auto, frozen = ((windows[f"{m}_crps"] / windows["scale"]).sum() for m in ("auto", "frozen"))
    assert 1 - auto / frozen == pytest.approx(summary["methods"]["auto"]["gain"])

    printed = invoke(backtest, file, *QUICK, "--export", tmp_path / "w.parquet").stdout
    assert set(pd.read_parquet(tmp_path / "w.parquet")["series"]) == {"=1+1", "007"}
    assert summary["verdict"]["sentence"] in printed
    low, high = summary["comparisons"]["persistence"]["mae"]["gain_interval"]
    assert f"({100 * low:+.1f} to {100 * high:+.1f})" in printed


@pytest.mark.parametrize(
    ("option", "name", "cause"),
    [
        ("--report", "missing/out.html", "cannot write"),
        ("--report", "folder.html", "cannot write"),
        ("--report", "r.csv", "must end in .html"),
        ("--export", "r.csv", "is an input"),
        ("--export", "link.csv", "is an input"),
        ("--export", "hard.csv", "is an input"),
        ("--export", "cv.csv", "is an input"),
        ("--export", "more/new.csv", "is in the input folder"),
    ],
)
def test_when_an_output_will_not_do_then_it_is_refused_first_and_nothing_changes(
    file, tmp_path, monkeypatch, option, name, cause
):
    monkeypatch.delattr(replay, "backtest")
    for folder in ("folder.html", "more"):
        (tmp_path / folder).mkdir()
    (tmp_path / "link.csv").symlink_to(file)
    (tmp_path / "hard.csv").hardlink_to(file)
    against = shutil.copy(file, tmp_path / "cv.csv")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(InvalidInput, match=f"{option}: .*{cause}"):
        invoke(backtest, file, tmp_path / "more", "--against", against, option, tmp_path / name)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_when_the_run_fails_then_an_old_report_stays_and_no_empty_file_appears(file, tmp_path):
    old, new = tmp_path / "old.html", tmp_path / "new.csv"
    old.write_text("kept")
    with pytest.raises(InvalidInput, match="--horizon"):
        invoke(backtest, file, "--horizon", 500, "--report", old, "--export", new)
    assert old.read_text() == "kept"
    assert not new.exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_when_the_export_fails_then_the_report_is_still_written(file, tmp_path):
    table, page = tmp_path / "full.csv", tmp_path / "r.html"
    table.symlink_to("/dev/full")
    with pytest.raises(InvalidInput, match=r"--export: cannot write .*No space"):
        invoke(backtest, file, *QUICK, "--export", table, "--report", page)
    assert "</html>" in page.read_text()


def test_when_the_series_is_constant_then_the_json_and_the_report_are_still_made(tmp_path):
    readings({"flat": np.zeros(200)}).to_csv(tmp_path / "r.csv", index=False)
    done = invoke(backtest, tmp_path / "r.csv", *QUICK, "--json", "--report", tmp_path / "r.html")
    assert json.loads(done.stdout)["methods"]["auto"]["gain"] is None
    assert "series that never change" in (tmp_path / "r.html").read_text()


def test_when_some_series_are_constant_then_the_reports_examples_are_of_the_others(tmp_path):
    records = {"wave": wave(500), "flat": np.zeros(500), "level": np.ones(500)}
    readings(records).to_csv(tmp_path / "r.csv", index=False)
    invoke(backtest, tmp_path / "r.csv", *QUICK, "--report", tmp_path / "r.html")
    assert re.findall(r"</b> <bdi>(\w+)</bdi>", (tmp_path / "r.html").read_text()) == ["wave"] * 3


def test_when_the_file_is_too_short_for_the_usual_horizon_then_a_shorter_one_is_used(tmp_path):
    readings({"a": wave(150)}, step=7 * 86_400).to_csv(tmp_path / "r.csv", index=False)
    done = invoke(backtest, tmp_path / "r.csv", "--json")
    assert json.loads(done.stdout)["settings"]["horizon"] == 7
    assert "using --horizon 7" in done.stderr


def test_when_standard_error_is_no_terminal_then_progress_comes_as_lines(monkeypatch):
    lines, written = [], threading.Event()
    monkeypatch.setattr(progress, "SECONDS_A_LINE", 0.01)

    def echo(line, *, err):
        lines.append((line, err))
        if "40%" in line:
            written.set()

    monkeypatch.setattr(progress.typer, "echo", echo)
    with progress.progress_bar("Work") as advance:
        advance(0.4)
        assert written.wait(30)
    assert all(line.startswith("Work: ") and err for line, err in lines)


def test_when_a_file_is_screened_then_periods_are_in_time_too_and_short_series_are_named(tmp_path):
    readings({"long": wave(480), "short": wave(5)}).to_csv(tmp_path / "r.csv", index=False)
    printed = invoke(screen, tmp_path / "r.csv").stdout
    assert "24 (2h)" in printed
    assert "too short to screen" in printed


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_when_the_report_is_opened_then_it_is_whole_fits_a_phone_and_shows_ids_as_text(tmp_path):
    records = {MARKUP: 6 + 3 * wave(500), "x" * 200: 7 + 2 * wave(500, seed=1)}
    readings(records).to_csv(tmp_path / "r.csv", index=False)
    theirs = cross_validation(records, range(420, 485, 8), steps=range(1, 13), error=1)
    theirs.rename(columns={"Model": MARKUP}).to_parquet(tmp_path / "cv.parquet")
    report = tmp_path / "out.html"
    given = ("--unit", "mmol/L", "--against", tmp_path / "cv.parquet", "--report", report)
    summary = json.loads(invoke(backtest, tmp_path / "r.csv", *given, "--json").stdout)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, fetched, complaints = browser.new_page(viewport={"width": 360, "height": 740}), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.as_uri())
        assert [url for url in fetched if not url.startswith("data:")] == [report.as_uri()]
        assert complaints == []
        assert page.inner_text("#verdict") == summary["verdict"]["sentence"]
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 8
        assert MARKUP in page.inner_text("#series")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert "yours\t60\t1.00\t" in page.inner_text("#glucose").replace("\n", "")
