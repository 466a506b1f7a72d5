"""`aftercast backtest`."""

import json
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aftercast.cli.files import Files, read_files, with_read_options
from aftercast.cli.outputs import TABLES, checked_output
from aftercast.cli.progress import progress_bar
from aftercast.cli.tables import print_sentence, print_table
from app import limits
from app.errors import InvalidInput

if TYPE_CHECKING:
    from app.formats.dataset import Dataset
    from app.formats.options import ReadOptions
    from app.settings import Settings
    from workers.backtest.rival import Rival

Backbone = Annotated[str | None, typer.Option(help="A Hugging Face name or a local folder.")]
Context = Annotated[
    int, typer.Option(min=2, max=limits.MAX_CONTEXT, help="Steps that the backbone sees.")
]


@with_read_options
def backtest(
    files: Files,
    options: ReadOptions,
    report: Annotated[
        Path | None, typer.Option(help="Write a page with plots: a .html file.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(
            help="Your own past forecasts to compare with: unique_id, cutoff, ds, forecast."
        ),
    ] = None,
    against_column: Annotated[
        str | None, typer.Option(help="The point forecast's column, if there are several.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    export: Annotated[
        Path | None, typer.Option(help="Write each window's scores: a .csv or .parquet file.")
    ] = None,
    horizon: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=limits.MAX_HORIZON,
            help="Steps to forecast: 64, or as many as --against has.",
        ),
    ] = None,
    context: Context = 512,
    test_start: Annotated[
        str | None,
        typer.Option(help="A date or time. By default the last tenth of the data is the test."),
    ] = None,
    windows: Annotated[int, typer.Option(min=1, help="The most test windows.")] = 1500,
    backbone: Backbone = None,
) -> None:
    """Find out whether Aftercast makes forecasts of your files better. Needs no server."""
    if against_column and not against:
        raise InvalidInput("--against-column needs --against.")
    inputs = [*files, against] if against else files
    page = checked_output("--report", report, endings=(".html", ".htm"), inputs=inputs)
    table = checked_output("--export", export, endings=TABLES, inputs=inputs)
    timezone = options.timezone or "UTC"
    start = _seconds(test_start, timezone)
    settings, dataset = settings_with(backbone), read_files(files, options)

    from workers.backtest import replay
    from workers.backtest.export import export_windows
    from workers.backtest.summary import summarise

    rival = None
    if against:
        from app.formats.other_forecasts import read_other_forecasts
        from workers.backtest.matching import match

        other = read_other_forecasts(against, options, against_column)
        rival = match(dataset, other, horizon=horizon, test_start=start, most_windows=windows)
        horizon = rival.point.shape[1]
        _describe(rival)
    horizon = horizon or _default_horizon(dataset, start)
    plan = replay.Plan(None, context, horizon, start, timezone, windows)
    with progress_bar("Backtesting") as advance:
        result = replay.backtest(dataset, plan, settings, advance, rival)
    summary = summarise(result)
    written, failures = [], []
    try:
        for output in filter(None, (table, page)):
            if output is page:
                from workers.backtest.report import render

                content = render(result, summary).encode()
            else:
                content = export_windows(result, output.format)
            try:
                output.write(content)
                written.append(output.path)
            except InvalidInput as error:
                failures.append(str(error))
    finally:  # a full disk must not cost the run
        if as_json:
            typer.echo(json.dumps(summary, indent=2, allow_nan=False))
        else:
            _print(summary)
    for path in written:
        typer.echo(f"Wrote {path}", err=True)
    if failures:
        raise InvalidInput(" ".join(failures))


def settings_with(backbone: str | None) -> Settings:
    """Whoever runs a command is the operator, and may name any backbone."""
    from app.settings import load_settings

    return load_settings().model_copy(update={"backbone": backbone} if backbone else {})


def _seconds(text: str | None, timezone: str) -> float | None:
    from zoneinfo import ZoneInfo

    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidInput(f"--test-start: {text!r} is not a date such as 2026-03-01.") from None
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone)).timestamp()


def _default_horizon(dataset: Dataset, test_start: float | None) -> int:
    from app.formats.destination import USUAL_HORIZON
    from workers.backtest.stream import default_horizon

    horizon = default_horizon(dataset, test_start)
    if horizon < USUAL_HORIZON:
        typer.echo(
            f"The test is too short for {USUAL_HORIZON} steps: using --horizon {horizon}", err=True
        )
    return horizon


def _describe(rival: Rival) -> None:
    from workers.backtest.advice import counted

    levels = ", ".join(f"{level:g}" for level in rival.quantiles) or "none"
    lines = [
        f"Against {counted(len(rival.series), 'forecast')} of {len(set(rival.series)):,} series, "
        f"up to {counted(rival.point.shape[1], 'step')} ahead",
        f"  point column {rival.column!r}, quantiles: {levels}",
        *(f"  left out {count:,}: the row {reason}" for reason, count in rival.left_out.items()),
    ]
    typer.echo("\n".join(lines), err=True)


def _print(summary: dict[str, Any]) -> None:
    """The verdict comes last, where a terminal leaves it in view."""
    from app.formats.calendars import spelled
    from workers.backtest import tables
    from workers.backtest.advice import counted

    step, zone = summary["settings"]["step"], summary["settings"]["timezone"]
    ends = (datetime.fromisoformat(summary[end]) for end in ("first_start", "last_start"))
    typer.echo(
        f"\nTested {counted(summary['windows'], 'forecast')} of {summary['series']:,} series, "
        + " to ".join(spelled(int(end.timestamp()), step, zone) for end in ends)
    )
    print_table(tables.methods(summary))
    if summary["glucose"]:
        print_table(tables.glucose_errors(summary))
        print_table(tables.glucose_lows(summary))
    print_table(tables.gains(summary))
    typer.echo()
    print_sentence(summary["verdict"]["sentence"], bold=True)
    for note in summary["notes"]:
        print_sentence(note, bullet="- ")
