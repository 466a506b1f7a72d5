from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app.api.access import guarded_router, needs, public
from app.api.parameters import TheService
from app.service import health

router = guarded_router(tag="Operations")


@router.get("/healthz")
@public
async def healthz() -> dict[str, str]:
    """The process is up."""
    return {"status": "ok"}


@router.get("/readyz")
@public
async def readyz(service: TheService) -> dict[str, str]:
    """The default backbone is loaded and the database answers."""
    await health.check_ready(service)
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
@needs("forecast", despite_outage=True)
def metrics(service: TheService) -> Response:
    health.refresh_gauges(service)
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
