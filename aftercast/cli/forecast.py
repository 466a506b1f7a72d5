"""`aftercast forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aftercast.cli.backtest import Backbone, Context, settings_with
from aftercast.cli.files import Files, read_files, with_read_options
from aftercast.cli.outputs import TABLES, checked_output
from aftercast.cli.progress import progress_bar
from app import limits

if TYPE_CHECKING:
    from app.formats.options import ReadOptions


@with_read_options
def forecast(
    files: Files,
    options: ReadOptions,
    out: Annotated[
        Path | None, typer.Option(help="A .csv or .parquet file. By default CSV is printed.")
    ] = None,
    horizon: Annotated[
        int, typer.Option(min=1, max=limits.MAX_HORIZON, help="Steps to forecast.")
    ] = 64,
    quantile: Annotated[
        list[float] | None,
        typer.Option(help="A level from 0.01 to 0.99. Repeatable. By default 0.1 and 0.9."),
    ] = None,
    method: Annotated[
        str, typer.Option(help="auto, frozen, race, race-tf, spm, tile or blend.")
    ] = "auto",
    context: Context = 512,
    backbone: Backbone = None,
) -> None:
    """Learn from files, and forecast each series from its last reading. Needs no server."""
    from workers import forecast_files
    from workers.backtest.replay import Plan

    output = checked_output("--out", out, endings=TABLES, inputs=files)
    request = forecast_files.checked_request(method, quantile or [0.1, 0.9])
    plan = Plan(context=context, horizon=horizon, timezone=options.timezone or "UTC")
    settings, dataset = settings_with(backbone), read_files(files, options)
    with progress_bar("Forecasting") as advance:
        made = forecast_files.forecast_dataset(dataset, plan, request, settings, advance)
    if output:
        output.write(made.table(output.format))
    else:
        typer.echo(made.table("csv"), nl=False)
    typer.echo("\n".join(made.remarks + ([f"Wrote {out}"] if out else [])), err=True)
