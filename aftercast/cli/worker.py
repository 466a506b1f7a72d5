"""`aftercast worker`."""

import contextlib


def worker() -> None:
    """Run jobs, one at a time, for the servers that share AFTERCAST_REDIS_URL and the database."""
    from app.service.core import Service
    from app.settings import load_settings
    from workers.redis_queue import work

    with contextlib.closing(Service(load_settings())) as service:
        work(service)
