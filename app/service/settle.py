"""Match waiting forecasts and windows to their outcomes, and update each series' guard."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row

from app.arrays import Floats
from app.correction.guard import SPANS, guard_weight
from app.correction.quantiles import crps
from app.correction.scoring import observed_mean
from app.service import cards
from app.service.admission import outcome_columns
from app.service.answers import Forecast
from app.service.collection import Collection
from app.service.core import Service
from app.store import collections, forecasts, pending, tables
from app.store import series as series_store
from app.store.packing import unpack_quantiles
from app.store.series import Series

# Rows a transaction. Writers wait for it, so it is short.
BATCH = 32
# A slot that only the clock has closed may still get a reading that is on its way.
GRACE_SECONDS = 60

WithTruth = tuple[Row[Any], Series, Floats]


def settle(service: Service, name: str) -> int:
    """Settle a batch of what is due, and count it."""
    over_by = time.time() - GRACE_SECONDS
    with service.reading(name) as (connection, collection):
        due = {
            table: pending.due(connection, table, collection.id, over_by=over_by, limit=16 * BATCH)
            for table in (tables.windows, tables.forecasts)
        }
    for table, ids in due.items():
        for start in range(0, len(ids), BATCH):
            with service.writing(name, durable=False) as (connection, collection):
                rows = pending.waiting(connection, table, ids[start : start + BATCH])
                outcomes = list(with_truth(connection, collection, rows))
                _close_slots(connection, outcomes)
                finish = _settle_windows if table is tables.windows else _settle_forecasts
                finish(connection, collection, outcomes)
    return sum(map(len, due.values()))


def _close_slots(connection: Connection, outcomes: Sequence[WithTruth]) -> None:
    """Mark what an idle series never sent as closed, so that a late reading reopens its rows."""
    for row, series, _ in outcomes:
        if row.last_slot > max(series.last_slot, series.closed_slot):
            series.closed_slot = row.last_slot
            series_store.change(connection, series.key, closed_slot=row.last_slot)


def with_truth(
    connection: Connection, collection: Collection, rows: Sequence[Row[Any]]
) -> Iterator[WithTruth]:
    members = series_store.by_ids(connection, collection.id, list({row.series_id for row in rows}))
    for row in rows:
        if series := members.get(row.series_id):
            yield row, series, collection.record(connection, series, row.origin, row.last_slot + 1)


def _settle_windows(
    connection: Connection, collection: Collection, outcomes: Sequence[WithTruth]
) -> None:
    version, complete, empty, new = collection.row.version, [], [], 0
    for row, _, truth in outcomes:
        frozen = unpack_quantiles(row.frozen)
        if columns := outcome_columns(frozen=frozen, deviation=row.deviation, truth=truth):
            complete.append(columns | {"wanted": row.id, "version": version})
            new += row.version is None
        else:
            empty.append({"wanted": row.id})
    pending.settle(connection, tables.windows, complete)
    # These stay a while, since a late outcome reopens them.
    pending.settle(connection, tables.windows, empty)
    if complete:
        admitted = collection.row.windows_admitted + new
        collections.change(
            connection, collection.id, memory_version=version, windows_admitted=admitted
        )


def _settle_forecasts(
    connection: Connection, collection: Collection, outcomes: Sequence[WithTruth]
) -> None:
    changes = []
    for row, series, truth in outcomes:
        change = {"wanted": row.id, "card": None, "frozen_loss": None, "candidate_loss": None}
        if not np.isnan(truth).all():
            forecast, candidate = Forecast.from_row(row, series), None
            if row.corrector_id is not None:
                candidate = unpack_quantiles(row.candidate) if row.candidate else forecast.served
                steps = candidate.shape[1]
                both = np.stack([forecast.frozen[:, :steps], candidate])
                losses = observed_mean(crps(both, truth[:steps]))
                if not np.isnan(losses).any():
                    change["frozen_loss"], change["candidate_loss"] = losses.tolist()
            change["card"] = cards.score(forecast, truth, collection.spec, candidate)
        changes.append(change)
    pending.settle(connection, tables.forecasts, changes)
    for series_id in {row.series_id for row, _, _ in outcomes if row.corrector_id is not None}:
        _update_guard(connection, collection, series_id)


def _update_guard(connection: Connection, collection: Collection, series_id: int) -> None:
    spans = forecasts.recent_losses(
        connection, series_id, span=collection.frame.horizon, spans=SPANS
    )
    guard = None
    if spans:
        frozen, corrected, ends = np.array([span[:3] for span in spans], np.float64).T
        weight = round(guard_weight(frozen=frozen, corrected=corrected), 2)
        guard = {"weight": weight, "through": int(ends.max())}
    series_store.change(connection, series_id, guard=guard)
