"""The FastAPI application over a service."""

import contextlib
import threading
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig

from app.api.access import SECURITY_SCHEMES, check_declared
from app.api.edge import Edge
from app.api.responses import PROBLEM, handle_errors
from app.api.routes import (
    collections,
    dashboard,
    docs,
    exclusions,
    forecasts,
    health,
    ingest,
    jobs,
    monitoring,
    nightscout,
    overview,
    senders,
    series,
)
from app.api.schemas import Problem
from app.api.shedding import Shedding
from app.service.core import Service
from app.service.forecasting import ForecastQueue
from app.service.health import load_default_backbone
from app.service.keys import Keyring
from app.service.schedule import Scheduler
from app.service.upkeep import Upkeep

# Routes are matched in order, so the busiest come first.
ROUTERS = (
    forecasts,
    ingest,
    monitoring,
    collections,
    series,
    exclusions,
    jobs,
    health,
    nightscout,
    senders,
    overview,
    dashboard,
    docs,
)
SUMMARY = "Forecasts from a frozen time-series model, corrected with its own past errors."
# Its spans would hold query strings, and so series ids.
NO_TELEMETRY: TelemetryConfig = {
    "tracing": False,
    "metrics": False,
    "logs": False,
    "operation_spans": False,
    "auto_configure": False,
}


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        described = super().openapi()
        described["components"]["securitySchemes"] = SECURITY_SCHEMES
        return described


def create_app(service: Service) -> FastAPI:
    """The store must have been migrated."""
    keyring = Keyring(service.database, service.settings.admin_key)
    keyring.refresh()

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        stop, upkeep, scheduler = threading.Event(), Upkeep(service), Scheduler(service)
        threading.Thread(target=load_default_backbone, args=(service, stop), daemon=True).start()
        threading.Thread(target=keyring.keep_fresh, args=(stop,), daemon=True).start()
        app.state.queue = ForecastQueue(service)
        upkeep.start()
        scheduler.start()
        yield
        stop.set()
        app.state.queue.close()
        scheduler.close()
        upkeep.close()

    refusal: dict[str, Any] = {
        "description": "A problem document.",
        "content": {PROBLEM: {"schema": Problem.model_json_schema()}},
    }
    app = Application(
        title="Aftercast",
        summary=SUMMARY,
        version=version("aftercast"),
        lifespan=lifespan,
        docs=None,
        telemetry=NO_TELEMETRY,
        responses={"4XX": refusal, "5XX": refusal},
    )
    app.state.service, app.state.keyring = service, keyring
    app.add_middleware(Shedding, settings=service.settings)
    app.add_middleware(
        Edge, max_body_bytes=service.settings.max_body_bytes, metrics=service.metrics
    )
    handle_errors(app)
    for routes in ROUTERS:
        app.include_router(routes.router)
    check_declared(app)
    return app
