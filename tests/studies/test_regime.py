import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from aftercast.cli.study import study_app
from app.correction.symbols import ORDER, payload
from app.correction.tile import tile
from app.errors import Unavailable
from workers.studies.cells import no_progress
from workers.studies.regime import diagnostic
from workers.studies.regime.corpus import Corpus
from workers.studies.regime.data import Record, synthetic
from workers.studies.regime.networks import build_network
from workers.studies.regime.pairs import boundary
from workers.studies.regime.plan import NETWORKS
from workers.studies.regime.plugins import PLUGINS
from workers.studies.regime.spectra import concentrations
from workers.studies.regime.symbol_tables import diffused, exact_table, states_before
from workers.studies.regime.tiles import tile_errors
from workers.studies.regime.zero_shot import by_command
from workers.studies.run import run_study

WALKS = np.random.default_rng(0).normal(size=(2, 600)).cumsum(axis=1)


def python(code):
    return shlex.join([sys.executable, "-c", f"import sys, numpy as np; {code}"])


def test_when_the_smoke_profile_runs_then_only_missing_sets_are_left(data, settings, tmp_path):
    summary = run_study(
        "regime", profile="smoke", data=data, out=tmp_path, settings=settings, progress=no_progress
    )
    tables = json.loads(json.dumps(summary, allow_nan=False))["tables"]
    reasons = set(pd.read_csv(tmp_path / "cells.csv")["not_run"].dropna())
    absent = {f"benchmarks/ has no {name}" for name in ("Exchange", "M5_items")}
    assert reasons - {"needs pycatch22: install the studies extra"} == absent
    assert {row["dataset"]: row["period"] for row in tables["spectra"]}["ETTh1"] == 24
    changes = {
        row["arm"]: row["change %"] for row in tables["starved"] if row["dataset"] == "ETTh1"
    }
    assert changes.keys() >= PLUGINS.keys() - {"plain"}
    assert changes["period tile"] < -90
    assert tables["m5"][0]["concentration's AUC"] == 1
    assert tables.keys() >= {"sweep", "cross", "concentration", "diagnostic", "held-out", "payoff"}
    assert "![The regime map](regime-map.png)" in (tmp_path / "report.md").read_text()


def test_when_the_command_names_a_forecaster_then_it_is_an_arm(data, settings, tmp_path):
    last = "np.save(sys.argv[3], np.load(sys.argv[1])[:, [-1] * int(sys.argv[2])])"
    given = ["--data", data, "--out", tmp_path, "--profile", "smoke", "--only", "zero-shot"]
    given += ["--forecaster", f"last={python(last)}", "--backbone", settings.backbone]
    environment = {"AFTERCAST_CACHE_DIR": str(tmp_path), "AFTERCAST_THREADS": "1"}
    result = CliRunner().invoke(study_app, ["regime", *map(str, given)], env=environment)
    assert "zero-shot: 4 of 4 cells" in result.output
    scores = pd.read_csv(tmp_path / "zero-shot.csv")
    # Repeating one value of a unit-variance wave errs by twice the variance.
    assert scores.query("model == 'last'")["MSE"].iloc[0] == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize(
    ("code", "cause"),
    [("sys.exit(3)", "status 3"), ("pass", "no forecasts"), ("np.save(sys.argv[3], 1)", "2 x 4")],
)
def test_when_a_forecaster_fails_then_the_error_says_how(code, cause):
    with pytest.raises(Unavailable, match=cause):
        by_command(python(code), np.zeros((2, 12)), 4)


def test_when_all_origins_are_tiled_at_once_then_each_is_the_services_tile():
    errors = tile_errors(WALKS[0], np.array([50, 77]), 7, 20, first_row=0)
    np.testing.assert_allclose(errors[1], tile(WALKS[0, :77], 7, 20) - WALKS[0, 77:97])


def test_when_the_train_rows_end_then_the_table_gives_the_services_payload():
    state = states_before(WALKS[0], 400)[400]
    np.testing.assert_allclose(exact_table(WALKS[0, :400], 8)[state], payload(WALKS[0, :400], 8))


def test_when_states_form_a_cycle_then_diffusion_mixes_the_next_three():
    mixed = diffused(np.eye(5**ORDER), np.tile(np.arange(5), 9))
    weights = 0.95 ** np.arange(3)
    assert mixed[3, [3, 4, 0]] == pytest.approx(weights / weights.sum())
    assert mixed[99, 99] == 1


@pytest.mark.parametrize("arm", PLUGINS)
def test_when_rows_from_a_test_origin_on_change_then_its_forecast_does_not(arm):
    def forecast(values):
        record = Record.of(values)
        model = PLUGINS[arm](build_network("DLinear", 12, 8, 2, seed=0), record, 12, 8).eval()
        return model(torch.tensor(record.cut(np.array([488]), 12)).float(), torch.tensor([500]))

    assert torch.equal(forecast(WALKS), forecast(np.where(np.arange(600) < 500, WALKS, 99)))
    assert not torch.equal(forecast(WALKS), forecast(np.where(np.arange(600) < 499, WALKS, 99)))


def test_when_raft_searches_then_it_continues_a_wave_without_reading_its_own_future():
    wave = Record.of(np.sin(2 * np.pi * np.arange(2000) / 25)[None])
    truth = wave.values[0, 700:708] - wave.values[0, 707]
    marked = replace(wave, values=wave.values + 50 * (np.arange(2000) == 703))
    found = Corpus(marked, 12, 8, 1).futures(torch.tensor([700]))
    assert found[0, 0].numpy() == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_when_a_borrowed_network_forecasts_then_it_follows_the_windows_level(name):
    pytest.importorskip("neuralforecast")
    network, windows = build_network(name, 12, 8, 3, seed=0).eval(), torch.randn(4, 3, 12)
    assert network(windows).shape == (4, 3, 8)
    torch.testing.assert_close(network(windows + 5), network(windows) + 5, atol=1e-3, rtol=0)


def test_when_motifs_come_at_random_times_then_no_period_holds_their_power():
    smooth, motifs = (concentrations(synthetic(kind, 16, 0))[0] for kind in ("smooth", "motifs"))
    assert motifs < 0.02 < 0.3 < smooth


@pytest.mark.parametrize(
    ("changes", "expected"),
    [([1, -9, -8, 2, -3, -2, 1, 4], 6), ([-5, -4, -3, -1], np.nan), ([1, 2, -1, 3, 4], np.nan)],
)
def test_when_a_boundary_is_read_then_single_blips_do_not_count(changes, expected):
    np.testing.assert_equal(boundary(np.arange(len(changes)), np.array(changes, float)), expected)


def test_when_drift_decides_the_sign_then_the_rule_beats_the_majority_on_unseen_sets():
    drifts = np.repeat([0, 0, 0, 0, 0, 1, 1], 4)
    columns = {"adf_p": drifts * 0.5, "oov": 0.1, "change": drifts - 0.5}
    table = diagnostic.leave_one_out(pd.DataFrame({"dataset": np.arange(28) // 4, **columns}))
    assert table["rule"].tolist() == ["ADF + OOV", "majority"]
    assert table["accuracy"].tolist() == [1, 0.71]
    assert table["McNemar p against majority"][0] == pytest.approx(2 / 2**8)
