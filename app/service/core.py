"""What the use cases share: the store, the loaded backbones and this process's caches."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Connection

from app.backbones.base import Backbone
from app.backbones.registry import load_backbone
from app.errors import InvalidInput
from app.service.collection import Collection
from app.service.histories import Histories
from app.service.learned import Learned
from app.service.metrics import Metrics
from app.service.spec import Serving, Spec
from app.settings import Settings
from app.store import collections, exclusions
from app.store.database import Database, take_turns


class Service:
    """Several may share one store, in any number of processes. Each is safe across threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.sql_url)
        self.metrics = Metrics()
        self.threads = ThreadPoolExecutor(2)
        self.histories = Histories(settings.history_cache_bytes)
        self.memories: dict[int, Learned] = {}
        # By collection id: its live series, as upkeep last counted them.
        self.fleet_sizes: dict[int, int] = {}
        self._choosing_memory = threading.Lock()
        self._views: dict[str, Collection] = {}
        self._backbones: dict[str, Backbone] = {}
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def close(self) -> None:
        self.threads.shutdown()
        self.database.close()

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[tuple[Connection, Collection]]:
        with self.database.read() as connection:
            yield connection, self.view(connection, collections.get(connection, name))

    @contextlib.contextmanager
    def writing(
        self, name: str, *, durable: bool = True, turn: int | None = None
    ) -> Iterator[tuple[Connection, Collection]]:
        """A transaction in which nothing else changes the collection, or holds the lock `turn`."""
        with self.database.write(durable=durable) as connection:
            if turn is not None:
                take_turns(connection, turn)
            yield connection, self.view(connection, collections.lock(connection, name))

    def view(self, connection: Connection, row: collections.CollectionRow) -> Collection:
        last = self._views.get(row.name)
        if last and last.id != row.id:
            last = None
        spec = last.spec if last and last.row.spec == row.spec else Spec.model_validate(row.spec)
        if last and last.row.removals == row.removals:
            excluded = last.exclusions
        else:
            excluded = exclusions.every(connection, row.id)
        if last and last.row.erasures != row.erasures:
            self.histories.clear()
        self._views[row.name] = view = Collection(row, spec, Serving(**row.serving), excluded)
        return view

    def forget(self, collection_ids: set[int]) -> None:
        """Drop what is cached of every collection but these."""
        for name, view in list(self._views.items()):
            if view.id not in collection_ids:
                self._views.pop(name, None)
                self.memories.pop(view.id, None)
                self.fleet_sizes.pop(view.id, None)
                self.histories.clear()

    def learned(self, collection: Collection, *, fresh: bool = False) -> Learned:
        """The collection's memory and corrector. With `fresh`, every stored window is in it."""
        wanted = collection.serving.lineage, collection.frame
        with self._choosing_memory:
            learned = self.memories.get(collection.id)
            if learned is None or (learned.lineage, learned.frame) != wanted:
                learned = self.memories[collection.id] = Learned(collection)
        if fresh or learned.must_catch_up(collection):
            with self.database.read() as connection:
                learned.catch_up(connection, collection)
        if not fresh:
            learned.used_at = time.monotonic()
        return learned

    def has_loaded(self, name: str) -> bool:
        return name in self._backbones

    def backbone(self, name: str) -> Backbone:
        settings = self.settings
        if name not in self._backbones:
            settings.check_backbone(name)
            with self._loading[name]:
                if name not in self._backbones:
                    self._backbones[name] = load_backbone(
                        name,
                        cache_dir=settings.cache_dir,
                        threads=settings.threads,
                        precision=settings.precision,
                    )
        return self._backbones[name]

    def serving_for(self, spec: Spec) -> Serving:
        """What a memory that is built now, for these settings, is built with."""
        name = spec.backbone or self.settings.backbone
        backbone = self.backbone(name)
        if spec.context > backbone.max_context:
            raise InvalidInput(f"context is over {backbone.max_context}, the most for {name!r}.")
        return Serving(name, backbone.identity, spec.context, spec.horizon)
