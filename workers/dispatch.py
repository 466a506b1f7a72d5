"""See to it that queued jobs reach a worker while the server runs."""

import contextlib
from collections.abc import Iterator

from app.service.core import Service
from workers.local import LocalWorker


@contextlib.contextmanager
def dispatching(service: Service) -> Iterator[None]:
    with contextlib.closing(LocalWorker(service)) as worker:
        worker.start()
        yield
