"""`aftercast backup`, `restore` and `blocklist`."""

import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aftercast.cli.store import open_store
from app.errors import InvalidInput

if TYPE_CHECKING:
    from app.service.backup import Holdings, Removed

blocklist_app = typer.Typer(
    help="Carry blocked ids, erased collections and revoked secrets, as digests, across a restore.",
    no_args_is_help=True,
)

ExistingFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


def backup(file: Path) -> None:
    """Copy the embedded store to a new file. The service can keep running."""
    from app.service.backup import back_up
    from app.settings import load_settings

    held = back_up(load_settings(), file)
    typer.echo(f"Backed up {held.store} to {file}: {_holdings(held)}.")


def restore(
    file: ExistingFile,
    replace: Annotated[bool, typer.Option("--replace", help="Lose what the store holds.")] = False,
    blocklist: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="From `aftercast blocklist export`."),
    ] = None,
) -> None:
    """Make a backup the embedded store, less what has been blocked. Stop the service first."""
    from app.service import backup
    from app.settings import load_settings

    blocked = _read_digests(blocklist) if blocklist else []
    held, removed = backup.restore(load_settings(), file, replace=replace, blocked=blocked)
    typer.echo(f"Restored {held.store}: {_holdings(held)}. Left out {_removed(removed)}.")


@blocklist_app.command()
def export() -> None:
    """Print the blocklist."""
    from app.store import blocklist

    with open_store() as database, database.read() as connection:
        for digest in blocklist.every(connection):
            typer.echo(digest)


@blocklist_app.command()
def apply(file: ExistingFile) -> None:
    """Add an exported blocklist to the store's, and remove all that it names."""
    from app.service.backup import apply_blocklist, require_store
    from app.service.core import Service
    from app.settings import load_settings

    digests, settings = _read_digests(file), load_settings()
    require_store(settings)
    with contextlib.closing(Service(settings)) as service:
        service.database.migrate()
        typer.echo(f"Removed {_removed(apply_blocklist(service, digests))}.")


def _holdings(held: Holdings) -> str:
    collections, keys = _several(held.collections, "collection"), _several(held.keys, "key")
    return f"{collections}, {held.series:,} series and {keys}"


def _removed(removed: Removed) -> str:
    collections = _several(removed.collections, "erased collection")
    return f"{collections} and {removed.series:,} blocked series"


def _several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _read_digests(file: Path) -> list[str]:
    digests = file.read_text(errors="replace").split()
    if not all(re.fullmatch(r"[0-9a-f]{64}", digest) for digest in digests):
        raise InvalidInput(f"{file} is not from `aftercast blocklist export`.")
    return digests
