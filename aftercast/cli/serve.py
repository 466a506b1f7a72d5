"""`aftercast serve`."""

import contextlib
import gc
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fastapi import FastAPI

TRY_IT = """Aftercast is at {url}, with its API at {url}/docs. Try:

  curl -X PUT {url}/v1/collections/first --json '{{"step": "5m", "horizon": 3}}'
  curl {url}/v1/collections/first/forecasts --json '{{"series": [{{"values": [3, 4, 5, 6]}}]}}'
"""
KEYED = "Aftercast is at {url}, with its API at {url}/docs. Every caller needs a key."
NO_KEY_YET = """Aftercast is at {url}. Beyond loopback every caller needs a key, and there is none.
Make one, with no restart:

  aftercast keys create owner --role admin --all-collections
"""
EMPTY = """The store is empty. Open {url} and drop in a file of readings,
or watch simulated ones with `aftercast demo`.
"""


def serve(
    host: Annotated[
        str | None,
        typer.Option(
            help="The address to listen on. Any but loopback needs keys.",
            show_default="AFTERCAST_HOST, or 127.0.0.1",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65_535, envvar="AFTERCAST_PORT")] = 8000,
) -> None:
    """Start the service. It keeps its state under AFTERCAST_DATA_DIR."""
    from app.api.application import create_app
    from app.api.loopback import is_loopback
    from app.service.core import Service
    from app.settings import load_settings
    from app.store import collections

    settings = load_settings()
    settings.host = host or settings.host
    with contextlib.closing(Service(settings)) as service:
        service.database.migrate()
        app = create_app(service)
        without_keys = TRY_IT if is_loopback(settings.host) else NO_KEY_YET
        greeting = KEYED if app.state.keyring.is_in_use else without_keys
        with service.database.read() as connection:
            is_empty = not collections.every(connection)
        listen(app, port, f"{greeting}\n{EMPTY}" if is_empty else greeting)


def listen(app: FastAPI, port: int, greeting: str) -> None:
    """Answer requests and run jobs until a signal comes. `greeting` may hold `{url}`."""
    import uvicorn

    from workers.dispatch import dispatching

    host = app.state.service.settings.host
    with dispatching(app.state.service):
        typer.echo(greeting.format(url=f"http://{f'[{host}]' if ':' in host else host}:{port}"))
        # Full collections over the imported modules would lengthen the slowest requests.
        gc.freeze()
        gc.set_threshold(50_000)
        uvicorn.run(
            app,
            host=host,
            port=port,
            access_log=False,  # it would hold series ids, which are in query strings
            log_config=None,
            timeout_keep_alive=75,  # load balancers reuse idle connections for 60 seconds
            timeout_graceful_shutdown=5,  # or a stalled upload holds up a stop
        )
