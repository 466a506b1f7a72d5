"""`aftercast demo`."""

import contextlib
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from aftercast.cli.serve import listen

GREETING = """The demo is at {url}

Its glucose and cloud series are simulated, so their gains are not results.
Its store is temporary, and is deleted when you press Ctrl+C.
"""
# The rest of the operator's settings could lead to real data.
BORROWED_SETTINGS = ("backbone", "precision", "threads", "cache_dir")


def demo(port: Annotated[int, typer.Option(min=1, max=65_535)] = 8001) -> None:
    """Watch simulated glucose and cloud series stream into the dashboard, in a temporary store."""
    from app.api.application import create_app
    from app.service.core import Service
    from app.settings import Settings, load_settings
    from workers.demo.stream import streaming

    borrowed = load_settings().model_dump(include=set(BORROWED_SETTINGS))
    with tempfile.TemporaryDirectory(prefix="aftercast-demo-") as folder:
        # Constructed, since the usual way would read the environment again.
        settings = Settings.model_construct(data_dir=Path(folder), **borrowed)
        with contextlib.closing(Service(settings)) as service:
            service.database.migrate()
            typer.echo("Loading the model. The first start downloads it.")
            with streaming(service):
                listen(create_app(service), port, GREETING)
