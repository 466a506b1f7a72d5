"""`aftercast keys`. These commands work on the store, whether or not the service is running."""

from typing import Annotated

import typer

from aftercast.cli.store import open_store
from app.errors import InvalidInput

keys_app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@keys_app.command()
def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")],
    role: Annotated[list[str], typer.Option(help="ingest, forecast or admin. Can be repeated.")],
    collection: Annotated[list[str] | None, typer.Option(help="Can be repeated.")] = None,
    all_collections: Annotated[bool, typer.Option("--all-collections")] = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    from app.service.keys import create_key, list_keys

    if bool(collection) == all_collections:
        raise InvalidInput("Give either --collection or --all-collections.")
    with open_store(create=True) as database:
        made = create_key(database, name, roles=role, collections=collection or None)
        is_first = len(list_keys(database)) == 1
    typer.echo(made.key)
    # The store is named, since a key that was made in another one would only get 401.
    store = database.engine.url.database
    typer.echo(f"Key {made.id} is in {store}. Send it as `Authorization: Bearer KEY`.", err=True)
    if is_first:
        typer.echo("From now on every caller needs a key, on loopback too.", err=True)


@keys_app.command("list")
def show() -> None:
    """Show each key's id and what it may do."""
    from rich.console import Console
    from rich.table import Table

    from app.service.keys import list_keys
    from app.timeline import rfc3339

    table = Table("id", "name", "roles", "collections", "created", "revoked", box=None)
    table.columns[0].no_wrap = True
    with open_store() as database:
        for row in list_keys(database):
            reach = ", ".join(row.collections or ["(all)"])
            days = (rfc3339(int(at))[:10] if at else "" for at in (row.created, row.revoked))
            table.add_row(row.id, row.name, ", ".join(row.roles), reach, *days)
    Console(markup=False, emoji=False).print(table)


@keys_app.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Revoke a key on every replica."""
    from app.service.keys import REVOCATION_SECONDS, revoke_key

    with open_store() as database:
        revoke_key(database, key_id)
    typer.echo(f"Revoked. It stops working within {REVOCATION_SECONDS:g} seconds.")
