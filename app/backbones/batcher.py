"""Gathers the work of concurrent callers into batches."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from app.errors import Unavailable


@dataclass
class _Waiting[Group: Hashable, Item, Result]:
    group: Group
    item: Item
    size: int
    future: Future[Result] = field(default_factory=Future)


class Batcher[Group: Hashable, Item, Result]:
    """Nothing waits for a batch to fill: a batch is what queued up while the last one ran.

    `handle` answers each item of one group with a result or with that item's own error.
    """

    def __init__(
        self,
        handle: Callable[[Group, list[Item]], Sequence[Result | Exception]],
        *,
        workers: int,
        batch_size: int,
        capacity: int,
    ) -> None:
        self._handle, self._batch_size, self._capacity = handle, batch_size, capacity
        self._queue: deque[_Waiting[Group, Item, Result]] = deque()
        self._queued_size = 0
        self._closed = False
        self._changed = threading.Condition()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def check_room(self) -> None:
        if self._queued_size >= self._capacity:
            raise Unavailable(
                f"The queue is at its limit of {self._capacity} series. Try again shortly."
            )

    def submit(self, group: Group, item: Item, *, size: int) -> Future[Result]:
        waiting: _Waiting[Group, Item, Result] = _Waiting(group, item, size)
        with self._changed:
            if self._closed:
                raise Unavailable("The server is shutting down.")
            self.check_room()
            self._queue.append(waiting)
            self._queued_size += size
            self._changed.notify()
        return waiting.future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _take(self) -> list[_Waiting[Group, Item, Result]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            batch: list[_Waiting[Group, Item, Result]] = []
            rest: deque[_Waiting[Group, Item, Result]] = deque()
            size = 0
            for waiting in self._queue:
                fits = size + waiting.size <= self._batch_size
                if not batch or (fits and waiting.group == batch[0].group):
                    batch.append(waiting)
                    size += waiting.size
                else:
                    rest.append(waiting)
            self._queue = rest
            self._queued_size -= size
            return batch

    def _work(self) -> None:
        while taken := self._take():
            batch = [waiting for waiting in taken if waiting.future.set_running_or_notify_cancel()]
            if not batch:
                continue
            try:
                answers = self._handle(batch[0].group, [waiting.item for waiting in batch])
            except Exception as error:
                answers = [error] * len(batch)
            for waiting, answer in zip(batch, answers, strict=True):
                if isinstance(answer, Exception):
                    waiting.future.set_exception(answer)
                else:
                    waiting.future.set_result(answer)
