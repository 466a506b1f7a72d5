"""Run a study: plan its cells, run those that lack a result, and report on all that have one."""

from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import torch
from threadpoolctl import threadpool_limits

from app.errors import InvalidInput, NotFound
from app.settings import Settings
from workers.studies.cells import run_cells
from workers.studies.study import Options, Study
from workers.training.examples import Progress

STUDIES, PROFILES = ("race", "regime"), ("smoke", "quick", "paper")


def run_study(
    name: Literal["race", "regime"],
    *,
    profile: str,
    data: Path,
    out: Path,
    settings: Settings,
    progress: Progress,
    options: Options | None = None,
) -> dict[str, Any]:
    """Write `out`/report.md and return a JSON summary. `progress` cancels by raising."""
    for kind, given, known in (("study", name, STUDIES), ("profile", profile, PROFILES)):
        if given not in known:
            raise InvalidInput(f"{kind} '{given}' is not one of {', '.join(known)}")
    if not data.is_dir():
        if data.exists():
            raise InvalidInput(f"'{data}' is a file, and a study needs a folder of data sets")
        raise NotFound(f"the data folder '{data}' does not exist")
    study = Study(profile, data, out, settings, options or Options())
    cells = import_module(f"workers.studies.{name}.plan").plan(study)
    torch.set_num_threads(settings.threads)
    with threadpool_limits(settings.threads):
        results = run_cells(study, cells, progress)
    if results.failures and not results.done:
        raise InvalidInput(f"no cell could run: {next(iter(results.failures.values()))}")
    report = import_module(f"workers.studies.{name}.findings").findings(study, results)
    return {"study": name} | report.finish(results)
