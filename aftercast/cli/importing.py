"""`aftercast import`: files or a Prometheus' history, into a running service."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aftercast.cli.files import read_files, report, with_read_options
from aftercast.cli.progress import progress_bar
from app import limits
from app.errors import AftercastError, InvalidInput

if TYPE_CHECKING:
    from aftercast.cli.client import Client
    from app.formats.dataset import Dataset
    from app.formats.options import ReadOptions

# Well within the service's limits, so that a request is short and live writes get their turn.
READINGS_A_REQUEST = 200_000
SERIES_A_REQUEST = 1000

_PULL = "History from Prometheus"


@with_read_options
def import_files(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Files, or folders of them.", show_default=False)
    ] = None,
    *,
    collection: Annotated[str, typer.Option("--collection", "-c", help="Created if need be.")],
    url: Annotated[
        str, typer.Option(envvar="AFTERCAST_URL", help="The running service.")
    ] = "http://127.0.0.1:8000",
    key: Annotated[str | None, typer.Option(envvar="AFTERCAST_API_KEY", help="API key.")] = None,
    horizon: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=limits.MAX_HORIZON,
            help="Steps that a new collection forecasts: 64, or fewer if the history is short.",
        ),
    ] = None,
    prometheus: Annotated[
        str | None, typer.Option(help="Its address, in place of files.", rich_help_panel=_PULL)
    ] = None,
    query: Annotated[
        str | None, typer.Option(help="A selector or an expression.", rich_help_panel=_PULL)
    ] = None,
    since: Annotated[str, typer.Option(help="How far back.", rich_help_panel=_PULL)] = "14d",
    label: Annotated[
        list[str] | None,
        typer.Option(help="NAME=VALUE that remote write adds. Repeatable.", rich_help_panel=_PULL),
    ] = None,
    options: ReadOptions,
) -> None:
    """Load files, or history from a Prometheus, through the running service."""
    from aftercast.cli.client import Client
    from app.formats.destination import options_for, scale_to, settings_for, zone_of_series

    if bool(files) == bool(prometheus) or bool(prometheus) != bool(query):
        raise InvalidInput("Give either files, or --prometheus URL with --query.")
    client = Client(url, key, collection)
    with client.http:
        existing = client.settings()
        if existing:
            options = options_for(options, existing, collection, horizon)
        if prometheus and query:
            from aftercast.cli.prometheus import pull

            with progress_bar("Fetching") as advance:
                dataset = pull(
                    prometheus, query, since, label or [], options, advance, settings=existing
                )
            report(dataset, options)
        else:
            dataset = read_files(files or [], options)
        settings = existing or client.create(settings_for(dataset, options, horizon))
        zone = zone_of_series(options, settings.get("timezone", "UTC"))
        accepted = _upload(client, dataset, scale_to(dataset, settings.get("unit")), zone)
    if not existing:
        collection = f"the new collection {collection}, with a horizon of {settings['horizon']}"
    typer.echo(f"Imported {accepted:,} readings into {collection}.")


def _upload(client: Client, dataset: Dataset, scale: float, zone: str | None) -> int:
    total = sum(len(series.times) for series in dataset.series)
    sent = accepted = 0
    with progress_bar("Importing") as advance:
        for request in _requests(dataset, scale, zone):
            try:
                accepted += client.add_readings(request)
            except AftercastError as error:
                stored = f"{sent:,} of {total:,} readings were stored"
                raise type(error)(
                    f"{error} ({stored}; importing again counts none twice.)"
                ) from None
            sent += sum(len(piece["values"]) for piece in request)
            advance(sent / total)
    return accepted


def _requests(dataset: Dataset, scale: float, zone: str | None) -> Iterator[list[dict[str, Any]]]:
    request: list[dict[str, Any]] = []
    size = 0
    for series in dataset.series:
        for start in range(0, len(series.times), READINGS_A_REQUEST):
            # A counter's first rate in a piece needs the total before it.
            part = slice(max(start - series.counter, 0), start + READINGS_A_REQUEST)
            times = series.times[part]
            if request and (
                size + len(times) > READINGS_A_REQUEST or len(request) == SERIES_A_REQUEST
            ):
                yield request
                request, size = [], 0
            piece = {
                "id": series.id,
                "timestamps": times / 1000,
                "values": series.values[part] * scale,
            }
            marks = {"source": series.source, "counter": series.counter, "timezone": zone}
            request.append(piece | {name: mark for name, mark in marks.items() if mark})
            size += len(times)
    yield request
