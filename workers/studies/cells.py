"""A study is a list of cells. Each runs once and keeps its result in a file.

A run that is interrupted therefore resumes, and processes that share a folder share the work.
"""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from app.backbones.files import read_json, write_atomically
from app.errors import AftercastError, InvalidInput
from workers.studies.study import Study, digest
from workers.training.examples import Progress

Result = dict[str, Any]
NOT_STARTED = "not started"
VERSION = version("aftercast")


@dataclass(frozen=True)
class Cell:
    experiment: str
    compute: Callable[..., Result]  # called with the study and the arguments
    arguments: dict[str, Any]
    inputs: Sequence[Any] = ()  # what else the result depends on, such as fingerprints

    @cached_property
    def name(self) -> str:
        key = digest([VERSION, self.arguments, self.inputs])
        return f"{self.compute.__name__}-{key}"


@dataclass(frozen=True)
class Results:
    cells: Sequence[Cell]
    done: dict[str, Result]  # by cell name
    failures: dict[str, str]

    def of(self, compute: Callable[..., Result]) -> pd.DataFrame:
        """A row for each finished cell of one kind: its arguments and its result."""
        rows = {
            cell.name: cell.arguments | self.done[cell.name]
            for cell in self.cells
            if cell.compute is compute and cell.name in self.done
        }
        return pd.DataFrame(rows.values())

    def why_not_run(self, cell: Cell) -> str | None:
        return None if cell.name in self.done else self.failures.get(cell.name, NOT_STARTED)


def no_progress(share: float) -> None:
    """For the trainers that a cell calls: a study counts its progress in cells."""


def run_cells(study: Study, cells: Sequence[Cell], progress: Progress) -> Results:
    """Run the chosen cells that have no result yet, and return all the results there are."""
    only, minutes = study.options.only, study.options.minutes
    experiments = list(dict.fromkeys(cell.experiment for cell in cells))
    if unknown := sorted(set(only) - set(experiments)):
        raise InvalidInput(
            f"experiment '{unknown[0]}' is not in this profile, which has {', '.join(experiments)}"
        )
    (study.out / "cells").mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + (math.inf if minutes is None else 60 * minutes)
    chosen = [cell for cell in cells if not only or cell.experiment in only]
    failures: dict[str, str] = {}

    pending, finished = chosen, 0
    # The first pass leaves a cell to whoever is running it. The second waits for those.
    for timeout in (0, -1):
        busy = []
        for cell in pending:
            if time.monotonic() >= deadline:
                break
            try:
                if failure := _run(study, cell, timeout):
                    failures[cell.name] = failure
                finished += 1
            except Timeout:
                busy.append(cell)
            progress(finished / len(chosen))
        pending = busy
    done = {cell.name: result for cell in cells if (result := read_json(_path(study, cell)))}
    return Results(cells, done, failures)


def _run(study: Study, cell: Cell, timeout: float) -> str | None:
    """Returns why the cell cannot run here, if it cannot. That is not kept: it may change."""
    path = _path(study, cell)
    with FileLock(path.with_suffix(".lock"), timeout=timeout):
        if read_json(path):
            return None
        began = time.process_time()
        try:
            result = cell.compute(study, **cell.arguments)
        except AftercastError as error:
            return str(error)
        except ModuleNotFoundError as error:
            return f"needs {error.name}: install the studies extra"
        result["cpu_seconds"] = time.process_time() - began
        write_atomically(path, json.dumps(result).encode())
    return None


def _path(study: Study, cell: Cell) -> Path:
    return study.out / "cells" / f"{cell.name}.json"
