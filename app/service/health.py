"""Whether the service can forecast, and the gauges that are read when they are asked for."""

import asyncio
import contextlib
import logging
import threading

from app.errors import AftercastError, Unavailable
from app.service.core import Service
from app.store import jobs

logger = logging.getLogger(__name__)

RETRY_SECONDS = 30
READY_SECONDS = 3


def load_default_backbone(service: Service, stop: threading.Event) -> None:
    """Keeps trying, since a download may fail only for now."""
    while True:
        try:
            service.backbone(service.settings.backbone)
            return
        except (AftercastError, OSError) as error:
            logger.error("The backbone did not load: %s", error)
        if stop.wait(RETRY_SECONDS):
            return


async def check_ready(service: Service) -> None:
    if not service.has_loaded(service.settings.backbone):
        raise Unavailable("The backbone has not loaded yet. The first start downloads it.")
    probe = asyncio.wrap_future(service.database.prober.submit(_probe, service))
    try:
        await asyncio.wait_for(probe, READY_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The database did not answer in {READY_SECONDS} seconds.") from None


def _probe(service: Service) -> None:
    with service.database.read() as connection:
        jobs.queued(connection)


def refresh_gauges(service: Service) -> None:
    service.metrics.memory.set(sum(len(each.memory) for each in list(service.memories.values())))
    with contextlib.suppress(Unavailable), service.database.read() as connection:
        for status, count in jobs.counts(connection).items():
            service.metrics.jobs.labels(status).set(count)
