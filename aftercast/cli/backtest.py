"""`aftercast backtest`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aftercast.cli.files import Files, progress_bar, read_files, with_read_options
from aftercast.cli.tables import number, print_table
from app.errors import InvalidInput

if TYPE_CHECKING:
    from app.formats.options import ReadOptions
    from app.settings import Settings

Backbone = Annotated[str | None, typer.Option(help="A Hugging Face name or a local folder.")]
Context = Annotated[int, typer.Option(help="Steps that the backbone sees.")]
Horizon = Annotated[int, typer.Option(help="Steps to forecast.")]

COLUMNS = {
    "mse": ("MSE", ".5g"),
    "mae": ("MAE", ".4g"),
    "crps": ("CRPS", ".4g"),
    "scaled_crps": ("Scaled CRPS", ".4f"),
    "gain": ("Gain", "+.1%"),
    "coverage80": ("80% band", ".1%"),
    "coverage98": ("98% band", ".1%"),
}


@with_read_options
def backtest(
    files: Files,
    options: "ReadOptions",
    horizon: Horizon = 64,
    context: Context = 512,
    test_start: Annotated[
        str | None,
        typer.Option(help="A date or time. By default the last tenth of the data is the test."),
    ] = None,
    windows: Annotated[int, typer.Option(min=1, help="The most test windows.")] = 1500,
    backbone: Backbone = None,
) -> None:
    """Replay files through the serving code, and score every method. Needs no server."""
    from workers.backtest import replay
    from workers.backtest.summary import summarise

    timezone = options.timezone or "UTC"
    plan = replay.Plan(None, context, horizon, _seconds(test_start, timezone), timezone, windows)
    settings, dataset = settings_with(backbone), read_files(files, options)
    with progress_bar("Backtesting") as advance:
        result = replay.backtest(dataset, plan, settings, advance)
    _print(summarise(result))


def settings_with(backbone: str | None) -> "Settings":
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


def _print(summary: dict[str, Any]) -> None:
    print_table(
        f"{summary['windows']:,} windows of {summary['series']:,} series. auto used "
        f"{summary['auto']}. Gain is in scaled CRPS, over frozen.",
        ["Method", *(title for title, _ in COLUMNS.values())],
        (
            [name, *(number(own.get(key), style) for key, (_, style) in COLUMNS.items())]
            for name, own in summary["methods"].items()
        ),
    )
    if summary["glucose"]:
        _print_glucose(summary["glucose"])


def _print_glucose(safety: dict[str, Any]) -> None:
    print_table(
        "Glucose errors in mg/dL",
        ["Forecast", "Minutes", "RMSE", "RMSE under 70", "Clarke A", "Parkes A"],
        (
            [
                name,
                minutes,
                number(own["rmse"], ".1f"),
                number(own["by_range"]["below_70"]["rmse"], ".1f"),
                *(number(own[grid]["A"], ".1%") for grid in ("clarke", "parkes")),
            ]
            for minutes, sides in safety["leads"].items()
            for name, own in sides.items()
        ),
    )
    if safety["lows"]:
        print_table(
            "Under 70 mg/dL within the hour",
            ["Forecast", "Lows", "Brier", "Recall", "False alarms", "Recall at 5% false alarms"],
            (
                [
                    name,
                    str(own["lows"]),
                    number(own["brier"], ".4f"),
                    number(own["recall"], ".0%"),
                    str(own["false_alarms"]),
                    number(own["recall_at_false_alarm_rate"]["0.05"], ".0%"),
                ]
                for name, own in safety["lows"]["all"].items()
            ),
        )
