from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pandas as pd
import pytest

from app.errors import InvalidInput, NotFound
from workers.studies.cells import Cell, no_progress, run_cells
from workers.studies.report import Report, panels
from workers.studies.run import run_study
from workers.studies.study import Options


@pytest.fixture
def calls():
    return []


@pytest.fixture
def cells(calls):
    def square(study, *, x):
        calls.append(x)
        return {"y": x * x}

    return [Cell("odd" if x % 2 else "even", square, {"x": x}) for x in range(4)]


def test_when_a_run_is_cancelled_then_the_next_does_only_the_rest(study, cells, calls):
    def cancel(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_cells(study, cells, cancel)
    assert calls == [0, 1]
    assert run_cells(study, cells, no_progress).of(cells[0].compute)["y"].tolist() == [0, 1, 4, 9]
    assert calls == [0, 1, 2, 3]


def test_when_an_input_changes_or_a_result_is_damaged_then_the_cell_runs_again(study, cells, calls):
    run_cells(study, cells, no_progress)
    (study.out / "cells" / f"{cells[1].name}.json").write_text('{"y": ')
    run_cells(study, [*cells[:3], replace(cells[3], inputs=["new"])], no_progress)
    assert calls[4:] == [1, 3]


def test_when_two_workers_share_a_folder_then_each_cell_runs_once_and_both_see_all(study, calls):
    both_are_busy = Barrier(2, timeout=30)

    def meet(study, *, x):
        calls.append(x)
        both_are_busy.wait()
        return {"y": x}

    cells = [Cell("all", meet, {"x": x}) for x in range(2)]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run_cells(study, cells, no_progress), range(2)))
    assert sorted(calls) == [0, 1]
    assert [len(result.done) for result in results] == [2, 2]


def test_when_a_cell_lacks_its_data_then_it_says_why_and_the_others_run(study, cells):
    def lacking(study):
        raise NotFound("no such set")

    results = run_cells(study, [Cell("even", lacking, {}), *cells], no_progress)
    assert [results.why_not_run(cell) for cell in results.cells] == ["no such set", *[None] * 4]


@pytest.mark.parametrize(("options", "run"), [({"only": ["odd"]}, [1, 3]), ({"minutes": 0}, [])])
def test_when_a_run_is_limited_then_the_other_cells_wait(study, cells, calls, options, run):
    results = run_cells(replace(study, options=Options(**options)), cells, no_progress)
    assert calls == run
    assert results.why_not_run(cells[0]) == "not started"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"profile": "full"}, "smoke, quick, paper"),
        ({"options": Options(only=["tile"])}, "'tile' is not in this profile"),
        ({"options": Options(only=["tiles"])}, "no cell could run: benchmarks/ has no ETTh1"),
    ],
)
def test_when_a_request_is_wrong_then_the_error_names_the_cause(settings, tmp_path, change, cause):
    request = {"profile": "smoke", "data": tmp_path, "out": tmp_path / "out"} | change
    with pytest.raises(InvalidInput, match=cause):
        run_study("regime", settings=settings, progress=no_progress, **request)


def test_when_a_folder_is_used_again_then_only_the_earlier_reports_files_go(study, cells):
    results = run_cells(study, cells, no_progress)
    (study.out / "mine.csv").touch()
    for name in ("earlier", "later"):
        report = Report(study, name)
        report.table(name, name, pd.DataFrame({"a": [1]}))
        report.figure(name, name, panels(1)[0])
        report.finish(results)
    kept = {path.name for path in study.out.glob("[!.]*.*")}
    always = {"cells.csv", "coverage.csv", "provenance.csv", "report.md"}
    assert kept == always | {"mine.csv", "later.csv", "later.png"}
