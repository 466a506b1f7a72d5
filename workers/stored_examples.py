"""Read a memory's windows back as examples to fit on."""

from itertools import groupby

import numpy as np

from app.arrays import Ints
from app.service.collection import Collection
from app.service.core import Service
from app.service.targets import Target, as_queries
from app.store import series as series_store
from app.store import windows
from app.store.packing import unpack_quantiles
from workers.training.batches import at_most
from workers.training.examples import Examples

MOST_EXAMPLES = 20_000
# A series' record is read in one piece, so a rare window from long ago is left out.
LONGEST_SPAN = 200_000


def load_examples(service: Service, collection: Collection) -> tuple[Examples, Ints] | None:
    """The examples and their windows' ids. None if there are none."""
    frame = collection.frame
    targets, truths, ids = [], [], []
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
                    targets.append(Target(series, row.origin, time, history))
                    truths.append(truth)
                    ids.append(row.id)
    if not ids:
        return None
    quantiles = np.array([unpack_quantiles(frozen[key]) for key in ids])
    return Examples(as_queries(collection, targets, quantiles), np.array(truths)), np.array(ids)
