"""What each kind of job does."""

import re
import time
from collections.abc import Callable
from typing import Any

from app.errors import InvalidInput
from app.service import growth, jobs
from app.service.core import Service
from app.store.jobs import JobRow, active, startable
from workers.backfill import backfill
from workers.early_windows import can_fit_young
from workers.fit import fit
from workers.training.examples import Progress

# A study keeps its worker at least this long, since it takes a while to resume.
TURN_SECONDS = 300


class GaveWay(Exception):
    """The job has stopped where it can resume, so that another can have its worker."""

    def __init__(self, done: float) -> None:
        self.done = done


def _backfill(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    with service.reading(job.collection) as (_, collection):
        serving = service.serving_for(collection.spec)
    added = backfill(service, job.collection, serving, progress)
    # Queued before this job ends, so that a caller who waits for idleness sees no gap.
    with service.writing(job.collection) as (connection, collection):
        if growth.needs_fit(collection) or can_fit_young(connection, collection):
            jobs.request(connection, collection.id, "fit")
    return {"windows_added": added}


def _fit(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    return fit(service, job.collection, progress)


def _backtest(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    from app.formats.files import read_paths
    from app.formats.options import ReadOptions
    from workers.backtest.replay import Plan, backtest
    from workers.backtest.stream import default_horizon
    from workers.backtest.summary import summarise

    options = dict(job.options)
    try:
        dataset = read_paths([service.settings.datasets[options.pop("dataset")]], ReadOptions())
        if options.get("horizon") is None:
            options["horizon"] = default_horizon(dataset, options.get("test_start"))
        summary = summarise(backtest(dataset, Plan(**options), service.settings, progress))
    except InvalidInput as error:
        raise InvalidInput(_for_a_job(str(error))) from None
    return summary | {"notes": [_for_a_job(note) for note in summary["notes"]]}


def _for_a_job(message: str) -> str:
    """Advice names the command's flags. A job has fields for some, and none for the reader's."""
    message = message.replace("--horizon", "horizon").replace("--test-start", "test_start")
    if re.search(r"\s--[a-z]", message):
        return f"{message.rstrip('.')}. A job takes no such option: use `aftercast backtest`."
    return message


def _study(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    from workers.studies.run import run_study

    settings, options = service.settings, job.options
    turn_ends = time.monotonic() + TURN_SECONDS

    def after_cell(done: float) -> None:
        progress(done)
        if job.progress < done < 1 and time.monotonic() >= turn_ends:
            with service.database.read() as connection:
                if any(other.collection for other in startable(active(connection))):
                    raise GaveWay(done)

    # Jobs on one study share a folder, so a later one resumes from the cells that are there.
    out = settings.data_dir / "studies" / options["dataset"] / options["study"]
    return run_study(
        options["study"],
        profile=options["profile"],
        data=settings.datasets[options["dataset"]],
        out=out,
        settings=settings,
        progress=after_cell,
    )


TASKS: dict[str, Callable[[Service, JobRow, Progress], dict[str, Any]]] = {
    "backfill": _backfill,
    "fit": _fit,
    "backtest": _backtest,
    "study": _study,
}
