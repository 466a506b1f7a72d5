"""Tables for the terminal."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from workers.backtest.tables import Table


def print_table(shown: Table) -> None:
    """Cells are shown as they are, never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    if not shown.rows:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for place, name in enumerate(shown.columns):
        table.add_column(name, justify="right" if place else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(f"\n{shown.title}", style="bold")
    console.print(table)


def print_sentence(text: str, *, bullet: str = "", bold: bool = False) -> None:
    """Wrapped in a terminal, and one line anywhere else."""
    if sys.stdout.isatty():
        width, indent = min(shutil.get_terminal_size().columns, 100), " " * len(bullet)
        text = textwrap.fill(bullet + text, width, subsequent_indent=indent, break_on_hyphens=False)
    else:
        text = bullet + text
    typer.secho(text, bold=bold or None)
