"""Take in what Prometheus remote-writes.

A sender drops a whole batch on a 4xx and repeats it for ever on a 5xx. So what cannot be stored
is left out and counted, and the rest of the batch is kept.
"""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from app import limits
from app.arrays import Floats
from app.errors import TooLarge
from app.formats import remote_write
from app.formats.contents import NO_VALUE, REPEATED
from app.formats.dataset import SeriesReadings
from app.formats.labels import metric_of, redeclared
from app.service import exposition, observe
from app.service.collection import Collection
from app.service.core import Service
from app.service.draft import Draft, draw_up
from app.service.segments import Segment
from app.service.spec import Rules, Spec
from app.store import blocks, metric_types
from app.store import series as series_store
from app.store.database import chunked
from app.store.series import Series

# What we publish comes back, as do the alerts on it. Forecasting those would feed on itself.
OUR_OWN = frozenset([*exposition.FAMILIES, "ALERTS", "ALERTS_FOR_STATE"])
OUR_RECORDING_RULES = "aftercast:"
CAME_BACK, IGNORED, ERASED = "our own series", "ignored by a rule", "erased for good"
NO_ROOM = "over the limit of live series"
# A 2.0 sender logs an error for each sample that is not confirmed, and these are no fault.
BY_DESIGN = ("stale marker", NO_VALUE, REPEATED, CAME_BACK, IGNORED, ERASED)
MAX_METRIC_TYPES = 100_000
# 1.0 declares types once a minute, so a series this young may have been guessed wrong.
GUESSING_SECONDS = 600


@dataclass(frozen=True)
class Written:
    samples: int  # stored, or left out by design
    refusal: TooLarge | None  # why some were not stored, where the sender should hear of it


def write(service: Service, name: str, body: bytes, content_type: str) -> Written:
    request = remote_write.parse(body, content_type, {})
    left_out = Counter(request.skipped)
    if request.counters or not request.series:
        _declare(service, name, request.counters)
    written, refusal = 0, None
    for piece in chunked(request.series, limits.MAX_SERIES_A_REQUEST):
        with (
            service.metrics.stages.labels("readings").time(),
            service.writing(name) as (connection, collection),
        ):
            declared = _declared(connection, collection, piece, request.typed)
            segments = _segments(collection.spec, piece, declared, left_out)
            draft = draw_up(connection, collection, segments)
            if settled := _reconciled(connection, collection, draft, segments, declared):
                segments, draft = settled, draw_up(connection, collection, settled)
            try:
                observe.save(service, connection, collection, draft)
            except TooLarge as error:
                refusal = error
                segments = _with_room(service, connection, collection, draft, segments, left_out)
                draft = draw_up(connection, collection, segments)
                observe.save(service, connection, collection, draft)
        service.histories.publish(collection, draft)
        written += _count([each.values for each in segments if each.id not in draft.blocked])
        left_out[ERASED] += _count([each.values for each in segments if each.id in draft.blocked])
    for reason, count in (+left_out).items():
        service.metrics.left_out.labels(reason).inc(count)
    if refusal:
        refusal = TooLarge(
            f"{refusal} {left_out[NO_ROOM]:,} samples of new series were left out, "
            f"and {written:,} were stored."
        )
    return Written(written + sum(left_out[reason] for reason in BY_DESIGN), refusal)


def reason_to_drop(rules: Rules, series_name: str) -> str | None:
    metric = metric_of(series_name)
    if metric in OUR_OWN or metric.startswith(OUR_RECORDING_RULES):
        return CAME_BACK
    return IGNORED if rules.traits_of(series_name).kind == "ignored" else None


def _count(values: Sequence[Floats]) -> int:
    """Stale markers have been counted already."""
    return int(np.count_nonzero(~np.isnan(np.concatenate(values)))) if values else 0


def _declare(service: Service, name: str, counters: Mapping[str, bool]) -> None:
    """They are stored, or a restart or another replica would go back to guessing."""
    declared = {metric: counter for metric, counter in counters.items() if "\0" not in metric}
    with service.reading(name) as (connection, collection):
        known = metric_types.among(connection, collection.id, list(declared))
        if redeclared(known, declared) == known:
            return
    with service.writing(name) as (connection, collection):
        known = metric_types.among(connection, collection.id, list(declared))
        metric_types.remove(connection, collection.id, list(declared))
        if metric_types.count(connection, collection.id) + len(declared) > MAX_METRIC_TYPES:
            raise TooLarge(f"The collection is at its limit of {MAX_METRIC_TYPES} metric types.")
        metric_types.add(connection, collection.id, redeclared(known, declared))


def _declared(
    connection: Connection, collection: Collection, series: list[SeriesReadings], typed: set[str]
) -> dict[str, bool]:
    """By id, whether each series that has a declared type is a counter."""
    metrics = {each.id: metric_of(each.id) for each in series if each.id not in typed}
    known = metric_types.among(connection, collection.id, list(set(metrics.values())))
    declared = {id: known[metric] for id, metric in metrics.items() if metric in known}
    return declared | {each.id: each.counter for each in series if each.id in typed}


def _segments(
    spec: Spec,
    series: Sequence[SeriesReadings],
    declared: Mapping[str, bool],
    left_out: Counter[str],
) -> list[Segment]:
    segments = []
    for each in series:
        if reason := reason_to_drop(spec.rules, each.id):
            left_out[reason] += _count([each.values])
        else:
            counter = spec.is_counter(each.id, otherwise=declared.get(each.id, each.counter))
            segments.append(Segment(each.id, each.values, times=each.times, counter=counter))
    return segments


def _reconciled(
    connection: Connection,
    collection: Collection,
    draft: Draft,
    segments: list[Segment],
    declared: Mapping[str, bool],
) -> list[Segment] | None:
    """Settle each kind that differs from the stored series'. None if there is no such kind."""
    settled = {}
    for each in segments:
        if (stored := draft.before.get(each.id)) and each.counter != bool(stored.last_counter):
            if each.id in declared or collection.spec.rules.traits_of(each.id).kind:
                _change_kind(connection, collection, stored)
                settled[each.id] = each
            else:
                # A guess from the name must not overturn what an import knew.
                settled[each.id] = replace(each, counter=not each.counter)
    return [settled.get(each.id, each) for each in segments] if settled else None


def _change_kind(connection: Connection, collection: Collection, series: Series) -> None:
    """A young series starts afresh: one total among its rates would spoil a whole context."""
    series = replace(series, last_counter=None, version=collection.row.version)
    if collection.time_of(series, series.first_slot + 1) > time.time() - GUESSING_SECONDS:
        blocks.erase(connection, [series.key])
        series.first_slot, series.last_slot = 0, -1
    series_store.save(connection, collection.id, [series])


def _with_room(
    service: Service,
    connection: Connection,
    collection: Collection,
    draft: Draft,
    segments: list[Segment],
    left_out: Counter[str],
) -> list[Segment]:
    """The segments of known series, and of as many new ones as there is room for."""
    live = series_store.count_live(connection, collection.id)
    new = [each for each in segments if each.id not in draft.before and _count([each.values])]
    room = max(service.settings.max_live_series - live, 0)
    left_out[NO_ROOM] += _count([each.values for each in new[room:]])
    return [each for each in segments if each.id in draft.before] + new[:room]
