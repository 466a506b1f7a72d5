import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

from app.correction.race import KEY, RaceTf
from app.errors import InvalidInput
from tests.tiny_models import WIDTH, save_tiny_chronos2
from workers.studies.cells import no_progress
from workers.studies.race import gains, pool
from workers.studies.race.claims import judge
from workers.studies.race.comparators import in_front
from workers.studies.race.diagnostics import audit
from workers.studies.race.mixer import Mixer
from workers.studies.race.plan import METHODS
from workers.studies.race.trial import Trial
from workers.studies.race.variants import MAIN, RACE, corrected, gate_of
from workers.studies.run import run_study
from workers.studies.sets import find_sets, load_set
from workers.studies.study import Options
from workers.training.batches import correct_in_batches

LEAKS = ["futures outside the part", "neighbours from outside the pool", "unfinished, own parent"]


@pytest.fixture
def trial(study):
    return Trial(study, "Web", study.settings.backbone)


def run(study, **options):
    where = {"data": study.data, "out": study.out, "settings": study.settings}
    return run_study(
        "race", profile="smoke", progress=no_progress, options=Options(**options), **where
    )


def test_when_the_smoke_profile_runs_then_race_gains_and_nothing_leaks(study, tmp_path):
    torch.save(Mixer(WIDTH).state_dict(), tmp_path / "mixer.pth")
    summary = run(study, mixer=tmp_path / "mixer.pth")
    tables = json.loads(json.dumps(summary, allow_nan=False))["tables"]
    assert [row["experiment"] for row in tables["coverage"] if row["not run"]] == ["broad"]
    assert {row["method"] for row in tables["main"] + tables["ablations"]} == {*METHODS} - {
        "frozen"
    }
    gain = {row["method"]: row["mse"] for row in tables["main"] if row["domain"] == "CGM"}
    assert float(gain["RACE-TF"].split()[0]) > 50
    assert not pd.DataFrame(tables["audit"])[LEAKS].any(axis=None)
    assert (study.out / "race-evidence.png").stat().st_size
    assert "'=other" in (study.out / "subsets.csv").read_text()


def test_when_there_are_two_backbones_then_each_gate_serves_the_other(study, tmp_path):
    backbones = [study.settings.backbone, str(save_tiny_chronos2(tmp_path / "second"))]
    tables = run(study, backbones=backbones, only=["main", "transfer"])["tables"]
    pairs = {(row["source"], row["backbone"]) for row in tables["transfer"]}
    assert pairs == {tuple(backbones), tuple(backbones[::-1])}
    assert len({row["mse"] for row in tables["frozen"]}) == 4


def test_when_the_parent_rule_is_broken_then_the_audit_finds_it(study, monkeypatch):
    def anything_goes(self, parents):
        return np.full((len(parents), len(self.rows)), pool.ALWAYS)

    monkeypatch.setattr(pool.Pool, "_ends_for", anything_goes)
    fit = audit(study, domain="Web", backbone=study.settings.backbone)["parts"][0]
    assert fit["unfinished, own parent"] >= fit["windows"]


def test_when_all_windows_are_asked_for_then_both_searches_bar_just_unfinished_kin(trial):
    windows, rows = trial.windows, trial.pool.rows
    names = np.char.add(windows.of_series("subset"), windows.of_series("parent"))[rows]
    assert len(set(names)) == 4  # two of asd's three series share a machine
    barred = (names == names[:, None]) & (windows.ends[rows] > windows.origins[rows, None])
    queries = trial.examples(rows).queries
    by_memory = trial.pool.search_places(queries, key=KEY, k=len(rows)).series
    _, exactly = trial.pool.nearest(np.zeros((len(windows.slots), 1)), rows, len(rows))
    for places in (by_memory, exactly):
        assert [set(row) - {pool.NONE} for row in places] == [
            set(np.flatnonzero(~row)) for row in barred
        ]


def test_when_the_study_runs_race_then_it_gives_what_the_service_would(trial):
    queries, rows = trial.examples(trial.test).queries, np.arange(len(trial.test))
    for variant, method in zip(MAIN.values(), (RaceTf(), gate_of(trial, RACE)), strict=True):
        served = correct_in_batches(method, queries, rows, trial.pool).quantiles
        np.testing.assert_array_equal(corrected(trial, variant), served)


def test_when_the_test_span_changes_then_the_gate_does_not(trial, tmp_path):
    other = replace(trial, study=replace(trial.study, out=tmp_path / "other"))
    for series in other.windows.series:
        series.values[len(series.values) * 9 // 10 :] *= -7
    assert not np.allclose(other.windows.truth, trial.windows.truth, equal_nan=True)
    assert gate_of(other, RACE) == gate_of(trial, RACE)


def test_when_raf_joins_a_window_then_its_last_reading_meets_the_querys_first():
    joined = in_front(np.array([[1, 3, np.nan]]), np.array([[np.nan, 10, 11]]))
    np.testing.assert_equal(joined[0], [8, 10, np.nan, np.nan, 10, 11])


def test_when_weights_are_not_a_mixers_then_the_error_names_the_file(tmp_path):
    torch.save(Mixer(2 * WIDTH).state_dict(), tmp_path / "wide.pth")
    with pytest.raises(InvalidInput, match="wide"):
        Mixer(WIDTH).load(tmp_path / "wide.pth")


def test_when_subsets_differ_in_unit_then_only_the_window_average_follows_the_largest():
    tested = gains.Tested(np.array(["a", "a", "b"]), np.array([0, 1, 2]))
    found = tested.gains([1, 0, 998], base=[1, 1, 998])
    assert (found["windows"][0], found["subsets"][0]) == pytest.approx((0.1, 25))
    assert set(found["subsets"]) == {0, 25, 50}


def test_when_claims_are_judged_then_a_loss_fails_and_a_missing_arm_is_not_run():
    rows = [
        [domain, "bolt", "RACE", "", metric, average, gain, 0, 0]
        for domain, metric, gain in (("CGM", "mse", 1), ("Web", "mse", 1), ("Web", "mae", -1))
        for average in gains.AVERAGES
    ]
    table = judge(pd.DataFrame(rows, columns=gains.COLUMNS), list(METHODS))
    verdicts = table["averaging windows"].tolist()
    assert verdicts[:2] == ["holds: 1 of 1", "does not hold: 1 of 2"]
    assert set(verdicts[2:]) == {"not run"}


def test_when_a_set_is_an_arrow_folder_then_its_channels_share_a_parent(tmp_path):
    folder = tmp_path / "gift-eval" / "fleet" / "5T"
    folder.mkdir(parents=True)
    start = pa.array([600], pa.timestamp("s"))
    target = [[[1.0, None], [3.0, 4.0]]]
    table = pa.table({"item_id": ["vm"], "start": start, "freq": ["5T"], "target": target})
    with pa.ipc.new_stream(folder / "data-00000-of-00001.arrow", table.schema) as stream:
        stream.write_table(table)
    assert find_sets(tmp_path / "gift-eval") == [folder]
    first, second = load_set(tmp_path, "gift-eval/fleet/5T")
    assert (first.subset, first.parent, first.start, first.step) == ("fleet/5T", "vm", 600, 300)
    assert second.parent == "vm"
    np.testing.assert_equal([first.values, second.values], [[1, np.nan], [3, 4]])
