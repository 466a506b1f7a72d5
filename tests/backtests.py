"""Small data sets and files, and backtests of them that take a moment."""

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from app.formats.dataset import Dataset, SeriesReadings
from app.settings import Settings
from app.timeline import DAY
from tests.fakes import LastValue
from tests.scenes import CONTEXT, HORIZON, START, STEP
from workers import fit
from workers.backtest.replay import Plan, backtest

PLAN = Plan(context=CONTEXT, horizon=HORIZON, windows=30)


@pytest.fixture
def instant_models(monkeypatch):
    """The last-value backbone, and only the methods that need no training."""
    monkeypatch.setattr("app.service.core.load_backbone", lambda name, **_: LastValue(name))
    monkeypatch.setattr(fit, "TRAINERS", {})


def run(data, plan=PLAN, rival=None):
    return backtest(data, plan, Settings(backbone="last-value"), lambda _: None, rival)


def dataset(*records, profile="generic", days_apart=0):
    series = [
        SeriesReadings(f"s{i}", 1000 * (START + i * days_apart * DAY + STEP * np.arange(len(v))), v)
        for i, v in enumerate(records)
    ]
    return Dataset("long", STEP, None, profile, series, {})


def stamps(places, step=STEP):
    return pd.to_datetime(START + step * np.asarray(places), unit="s")


def readings(records, step=STEP):
    """A long table of each id's values."""
    return pd.concat(
        pd.DataFrame({"unique_id": name, "ds": stamps(range(len(values)), step), "y": values})
        for name, values in records.items()
    )


def cross_validation(records, cutoffs, *, steps=range(1, HORIZON + 1), error=0.0):
    """The table of a model that is always `error` too high."""
    cutoff, step = (grid.ravel() for grid in np.meshgrid(cutoffs, steps, indexing="ij"))
    return pd.concat(
        (
            pd.DataFrame({"unique_id": name, "ds": stamps(cutoff + step), "cutoff": stamps(cutoff)})
            .assign(y=values[cutoff + step])
            .assign(Model=values[cutoff + step] + error)
            for name, values in records.items()
        ),
        ignore_index=True,
    )


def invoke(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    given = ["--context", CONTEXT, *arguments]
    return CliRunner().invoke(app, list(map(str, given)), catch_exceptions=False)
