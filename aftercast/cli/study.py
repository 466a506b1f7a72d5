"""`aftercast study`: rerun one of the two papers behind the methods."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from aftercast.cli.outputs import Output
from aftercast.cli.progress import progress_bar
from app.errors import InvalidInput

study_app = typer.Typer(
    help="Rerun a paper's experiments. Runs resume, and several may share one --out.",
    no_args_is_help=True,
)

Data = Annotated[Path, typer.Option(help="The folder with benchmarks/, cgm/ and cloud/.")]
Out = Annotated[Path, typer.Option(help="Where results and the report go.", file_okay=False)]
Profile = Annotated[str, typer.Option(help="smoke, quick or paper.")]
Only = Annotated[list[str] | None, typer.Option(help="Run just this experiment. Repeatable.")]
Minutes = Annotated[
    float | None, typer.Option(min=0, help="Start no cell after this long. 0 only reports.")
]
Backbones = Annotated[
    list[str] | None, typer.Option(help="A model or folder, in place of the profile's. Repeatable.")
]


@study_app.command()
def race(
    data: Data,
    out: Out,
    profile: Profile = "quick",
    only: Only = None,
    minutes: Minutes = None,
    backbone: Backbones = None,
    mixer: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Pretrained TS-RAG weights.")
    ] = None,
) -> None:
    """RACE against its comparators and ablations, on glucose and cloud data."""
    _run("race", profile, data, out, only=only, minutes=minutes, backbones=backbone, mixer=mixer)


@study_app.command()
def regime(
    data: Data,
    out: Out,
    profile: Profile = "quick",
    only: Only = None,
    minutes: Minutes = None,
    backbone: Backbones = None,
    forecaster: Annotated[
        list[str] | None, typer.Option(help="NAME=COMMAND of another zero-shot arm. Repeatable.")
    ] = None,
) -> None:
    """When retrieval helps: tiles, SPM and plug-ins against the window and the period."""
    commands = {}
    for given in forecaster or []:
        name, _, commands[name] = given.partition("=")
        if not (name and commands[name].strip()):
            raise InvalidInput(f"--forecaster {given!r} is not NAME=COMMAND")
    chosen = {"only": only, "minutes": minutes, "backbones": backbone, "forecasters": commands}
    _run("regime", profile, data, out, **chosen)


def _run(
    name: Literal["race", "regime"], profile: str, data: Path, out: Path, **chosen: Any
) -> None:
    from app.settings import load_settings
    from workers.studies.run import run_study
    from workers.studies.study import Options

    options = Options(**{option: value for option, value in chosen.items() if value is not None})
    with Output("--out", out).blamed(also_reads=True), progress_bar("Running cells") as advance:
        summary = run_study(
            name,
            profile=profile,
            data=data,
            out=out,
            settings=load_settings(),
            progress=advance,
            options=options,
        )
    for row in summary["tables"]["coverage"]:
        missing = f" (not run: {row['not run']})" if row["not run"] else ""
        typer.echo(f"{row['experiment']}: {row['run']:,} of {row['cells']:,} cells{missing}")
    typer.echo(f"The report is {out / 'report.md'}")
