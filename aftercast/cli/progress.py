"""Progress on standard error: a bar in a terminal, and a line now and then anywhere else."""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

SECONDS_A_LINE = 10


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Gives the function that tells it the share done."""
    from rich.console import Console
    from rich.progress import Progress

    console, done = Console(stderr=True), threading.Event()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(title, total=1.0)

        def write_lines() -> None:
            for seconds in itertools.count(SECONDS_A_LINE, SECONDS_A_LINE):
                if done.wait(SECONDS_A_LINE):
                    return
                typer.echo(f"{title}: {progress.tasks[0].completed:.0%} at {seconds:g} s", err=True)

        # By the clock, since work such as fetching a model reports nothing until it is over.
        if not console.is_terminal:
            threading.Thread(target=write_lines, daemon=True).start()
        try:
            yield lambda share: progress.update(task, completed=share)
        finally:
            done.set()
