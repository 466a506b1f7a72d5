"""What every command that reads files shares: the options, the progress bar and the report."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aftercast.cli.progress import progress_bar
from app.errors import InvalidInput

if TYPE_CHECKING:
    from app.formats.dataset import Dataset
    from app.formats.options import ReadOptions

Files = Annotated[
    list[Path],
    typer.Argument(help="CSV, TSV, Parquet, Excel or JSON files, or folders of them."),
]

# ReadOptions' field -> its type here, its flag and its help.
_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "format": (
        str,
        "--format",
        "long, wide, dexcom-clarity, libreview, nightscout, dexcom-api, prometheus or cloudwatch.",
    ),
    "step": (str, "--step", "Time between readings, such as 5m, 1d or 1mo."),
    "unit": (str, "--unit", "mg/dL or mmol/L, for glucose."),
    "profile": (str, "--profile", "cgm, cloud or generic."),
    "timezone": (str, "--timezone", "Zone of times that state none, such as Europe/Berlin."),
    "series": (str, "--series", "The series' id, in place of the file's name."),
    "time_column": (str, "--time-column", "The column of times."),
    "id_columns": (list[str], "--id-column", "A column that names series. Repeatable."),
    "value_columns": (list[str], "--value-column", "A column of values. Repeatable."),
    "day_first": (bool, "--day-first/--month-first", "How to read a date such as 03/04/2025."),
    "decimal": (str, "--decimal", "The decimal mark: a point or a comma."),
    "encoding": (str, "--encoding", "The text's encoding, if not UTF-8."),
    "sheet": (str, "--sheet", "The one Excel sheet to read."),
    "skip_bad_rows": (bool, "--skip-bad-rows", "Leave out rows that cannot be read."),
}


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command the reading options, which it receives as its `options` parameter."""
    # The type of `options` is imported late, to keep `--help` quick.
    signature = inspect.signature(command, annotation_format=Format.FORWARDREF)
    own = [parameter for name, parameter in signature.parameters.items() if name != "options"]
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None,
                typer.Option(flag, help=text, rich_help_panel="Reading files (all recognised)"),
            ],
        )
        for name, (kind, flag, text) in _OPTIONS.items()
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        stated = {name: given.pop(name) for name in _OPTIONS}
        command(**given, options=_validated(stated))

    run.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return run


def _validated(stated: dict[str, Any]) -> ReadOptions:
    from pydantic import ValidationError

    from app.formats.options import ReadOptions

    try:
        return ReadOptions(**{name: value for name, value in stated.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise InvalidInput(f"{_OPTIONS[str(fault['loc'][0])][1]}: {cause}") from None


def read_files(paths: Sequence[Path], options: ReadOptions) -> Dataset:
    """Read with a progress bar, and say on standard error what was recognised and left out."""
    from app.formats.files import read_paths

    with progress_bar("Reading") as advance:
        dataset = read_paths(paths, options, advance)
    report(dataset, options)
    return dataset


def report(dataset: Dataset, options: ReadOptions) -> None:
    from app.formats.calendars import spelled
    from app.formats.durations import format_duration

    ids = list(dict.fromkeys(series.id for series in dataset.series))
    readings = sum(len(series.times) for series in dataset.series)
    first = min(int(series.times[0]) for series in dataset.series) // 1000
    last = max(int(series.times[-1]) for series in dataset.series) // 1000
    span = " to ".join(
        spelled(end, dataset.step, options.timezone or "UTC") for end in (first, last)
    )
    more = f" and {len(ids) - 3:,} more" if len(ids) > 3 else ""
    lines = [
        f"Read {readings:,} readings of {len(ids):,} series, {span}",
        f"  format {dataset.format}, step {format_duration(dataset.step)}, "
        f"profile {dataset.profile}" + (f", unit {dataset.unit}" if dataset.unit else ""),
        # Quoted, so that control codes in an id cannot reach the terminal.
        f"  series: {', '.join(map(repr, ids[:3]))}{more}",
        *(f"  left out {count:,}: {reason}" for reason, count in dataset.skipped.items()),
        *(f"  note: {note}" for note in dataset.notes),
    ]
    typer.echo("\n".join(lines), err=True)
