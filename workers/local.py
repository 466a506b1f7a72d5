"""Run jobs in a child process of the server, which lives only while there is work."""

from collections.abc import Sequence

from filelock import Timeout

from app.service.core import Service
from app.store import jobs
from workers.child import Child
from workers.runner import run_next


class LocalWorker:
    def __init__(self, service: Service) -> None:
        self._service, self._child = service, Child()

    def take(self, active: Sequence[jobs.JobRow]) -> None:
        database = self._service.database
        if not active:
            self._child.close_if_idle()
        elif not database.embedded:
            run_next(self._service, self._child.perform)
        else:
            try:
                turn = database.file_lock("jobs").acquire(blocking=False)
            except Timeout:
                return
            with turn:
                self._rescue_all()
                run_next(self._service, self._child.perform)

    def dismiss(self) -> None:
        self._child.is_dismissed = True

    def close(self) -> None:
        self._child.close()

    def _rescue_all(self) -> None:
        """Every live worker on an embedded store holds the lock, so these jobs have lost theirs."""
        with self._service.database.write() as connection:
            for job in jobs.active(connection):
                jobs.rescue(connection, job)
