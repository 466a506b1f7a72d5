import contextlib
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from aftercast.cli import cli
from app.service import catalog, scores
from tests.dashboard.stages import place
from tests.scenes import create
from workers.demo import stream
from workers.demo.simulation import SIMULATIONS


def test_when_the_demo_plays_then_outcomes_arrive_and_every_page_says_simulated(service, page):
    for name in SIMULATIONS:
        playing = stream.Stream(service, name)
        for _ in range(3):
            playing.tick()
        assert scores.scores(service, name)["forecasts"] >= 10
    series = next(iter(SIMULATIONS["simulated-glucose"].series))
    for address in ("/", place("simulated-glucose"), place("simulated-glucose", series=series)):
        page.goto(address)
        expect(page.get_by_text("are not results")).to_be_visible()
        expect(page.get_by_text("not a medical device")).to_be_visible()
        expect(page.locator("h1")).to_be_focused()


@pytest.fixture
def run(service, monkeypatch):
    """Runs a command beside `service`. Gives its output, and what it would have served."""
    monkeypatch.setenv("AFTERCAST_BACKBONE", service.settings.backbone)
    monkeypatch.setenv("AFTERCAST_DATABASE_URL", service.settings.sql_url)
    monkeypatch.setattr("workers.dispatch.dispatching", contextlib.nullcontext)
    monkeypatch.setattr("gc.freeze", Mock())
    monkeypatch.setattr("gc.set_threshold", Mock())

    def run_command(command):
        served = {}

        def look(app, **_):
            names = [each["name"] for each in catalog.list_collections(app.state.service)]
            served.update(names=names, settings=app.state.service.settings)

        monkeypatch.setattr("uvicorn.run", look)
        return CliRunner().invoke(cli, [command], catch_exceptions=False).output, served

    return run_command


def test_when_settings_name_a_real_store_then_the_demo_keeps_to_its_own(service, run, monkeypatch):
    create(service, "real")
    monkeypatch.setenv("AFTERCAST_HOST", "0.0.0.0")
    output, served = run("demo")
    assert sorted(served["names"]) == sorted(SIMULATIONS)
    assert "http://127.0.0.1:8001" in output
    assert not served["settings"].data_dir.exists()
    assert [each["name"] for each in catalog.list_collections(service)] == ["real"]


def test_when_the_store_is_empty_then_serve_points_to_the_demo(service, run):
    assert "aftercast demo" in run("serve")[0]
    create(service)
    assert "aftercast demo" not in run("serve")[0]
