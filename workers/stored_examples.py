"""The examples that a collection is fitted on: its memory, and early windows if that is small."""

from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from app.arrays import Floats, Ints
from app.service.collection import Collection
from app.service.core import Service
from app.service.targets import Target, as_queries, run_backbone
from app.store import series as series_store
from app.store import windows
from app.store.packing import unpack_quantiles
from workers.backfill import BATCH
from workers.early_windows import early_windows
from workers.training.batches import at_most
from workers.training.examples import Examples, Progress

MOST_EXAMPLES = 20_000
# A series' record is read in one piece, so a rare window from long ago is left out.
LONGEST_SPAN = 200_000
# A memory with fewer windows than this is topped up with early ones.
ENOUGH_EXAMPLES = 3000
NOT_STORED = 0  # an id below any stored window's

Window = tuple[int, Target, Floats, Floats]  # its id, query, frozen quantiles and outcome


def load_examples(
    service: Service, collection: Collection, progress: Progress
) -> tuple[Examples, Ints] | None:
    """The examples and their windows' ids. None if there are none."""
    found = list(_stored(service, collection))
    if (lacking := ENOUGH_EXAMPLES - len(found)) > 0:
        found += _early(service, collection, lacking, progress)
    if not found:
        return None
    ids, targets, frozen, truths = zip(*found, strict=True)
    queries = as_queries(collection, targets, np.array(frozen))
    backbone = service.backbone(collection.serving.backbone)
    return Examples(queries, np.array(truths), backbone), np.array(ids)


def _early(
    service: Service, collection: Collection, budget: int, progress: Progress
) -> Iterator[Window]:
    planned, done = early_windows(service, collection, budget), 0
    while batch := list(islice(planned, BATCH)):
        targets = [target for target, _ in batch]
        forecasts = run_backbone(service, collection, targets, collection.frame.horizon)
        for (target, truth), frozen in zip(batch, forecasts, strict=True):
            if np.isfinite(frozen).all():
                yield NOT_STORED, target, frozen, truth
        done += len(batch)
        progress(done / budget)


def _stored(service: Service, collection: Collection) -> Iterator[Window]:
    frame = collection.frame
    with service.database.read() as connection:
        outlines = windows.outlines(connection, collection.id, collection.serving.lineage)
        outlines = sorted(outlines, key=lambda row: (row.series_id, row.origin))
        chosen = [outlines[i] for i in at_most(np.arange(len(outlines)), MOST_EXAMPLES)]
        frozen = windows.frozen_of(connection, [row.id for row in chosen])
        members = {series.id: series for series in series_store.every(connection, collection.id)}
        for key, group in groupby(chosen, lambda row: row.series_id):
            if (series := members.get(key)) is None:
                continue
            rows = list(group)
            rows = [row for row in rows if row.origin > rows[-1].origin - LONGEST_SPAN]
            start = max(rows[0].origin - frame.lookback, series.first_slot)
            record = collection.record(connection, series, start, rows[-1].origin + frame.horizon)
            for row in rows:
                at = row.origin - start
                history = record[max(at - frame.lookback, 0) : at]
                truth = record[at : at + frame.horizon]
                is_blank = np.isnan(truth).all() or np.isnan(history[-frame.context :]).all()
                if row.id in frozen and not is_blank:
                    time = collection.time_of(series, row.origin)
                    target = Target(series, row.origin, time, history)
                    yield row.id, target, unpack_quantiles(frozen[row.id]), truth
