"""`aftercast serve`."""

import contextlib
from typing import Annotated

import typer

TRY_IT = """Aftercast is at {url}, with its API at {url}/docs. Try:

  curl -X PUT {url}/v1/collections/first --json '{{"step": "5m", "horizon": 3}}'
  curl {url}/v1/collections/first/forecasts --json '{{"series": [{{"values": [3, 4, 5, 6]}}]}}'
"""


def serve(
    port: Annotated[int, typer.Option(min=1, max=65_535, envvar="AFTERCAST_PORT")] = 8000,
) -> None:
    """Start the service. It keeps its state under AFTERCAST_DATA_DIR."""
    import uvicorn

    from app.api.application import create_app
    from app.service.core import Service
    from app.settings import load_settings
    from workers.dispatch import dispatching

    with contextlib.closing(Service(load_settings())) as service:
        service.database.migrate()
        with dispatching(service):
            typer.echo(TRY_IT.format(url=f"http://127.0.0.1:{port}"))
            # An access log would hold series ids, which are in query strings.
            uvicorn.run(create_app(service), port=port, access_log=False, log_level="warning")
