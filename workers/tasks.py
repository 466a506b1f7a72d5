"""What each kind of job does."""

from collections.abc import Callable
from typing import Any

from app.service import growth, jobs
from app.service.core import Service
from app.store.jobs import JobRow
from workers.backfill import backfill
from workers.fit import fit
from workers.training.examples import Progress


def _backfill(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    with service.reading(job.collection) as (_, collection):
        serving = service.serving_for(collection.spec)
    added = backfill(service, job.collection, serving, progress)
    # Queued before this job ends, so that a caller who waits for idleness sees no gap.
    with service.writing(job.collection) as (connection, collection):
        if growth.needs_fit(collection):
            jobs.request(connection, collection.id, "fit")
    return {"windows_added": added}


def _fit(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    return fit(service, job.collection, progress)


def _backtest(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    from app.formats.files import read_paths
    from app.formats.options import ReadOptions
    from workers.backtest.replay import Plan, backtest
    from workers.backtest.summary import summarise

    options = dict(job.options)
    dataset = read_paths([service.settings.datasets[options.pop("dataset")]], ReadOptions())
    return summarise(backtest(dataset, Plan(**options), service.settings, progress))


def _study(service: Service, job: JobRow, progress: Progress) -> dict[str, Any]:
    from workers.studies.run import run_study

    settings, options = service.settings, job.options
    # Jobs on one study share a folder, so a later one resumes from the cells that are there.
    out = settings.data_dir / "studies" / options["dataset"] / options["study"]
    return run_study(
        options["study"],
        profile=options["profile"],
        data=settings.datasets[options["dataset"]],
        out=out,
        settings=settings,
        progress=progress,
    )


TASKS: dict[str, Callable[[Service, JobRow, Progress], dict[str, Any]]] = {
    "backfill": _backfill,
    "fit": _fit,
    "backtest": _backtest,
    "study": _study,
}
