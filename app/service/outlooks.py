"""A scheduled forecast, cut down to what a scrape shows and to what later readings are scored on.

A large fleet's stored forecasts expire within a few steps, so an outlook carries its own
expectations: the quantiles at the anomaly lead, for each slot that is still to be scored.
"""

import time
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from app.arrays import Floats
from app.correction.quantiles import LEVELS, at_levels
from app.service import anomalies, archive
from app.service.answers import Forecast
from app.service.collection import Collection
from app.service.core import Service
from app.service.draft import Draft
from app.service.predicting import stale_seconds
from app.service.spec import Schedule, Spec
from app.service.targets import Target
from app.store import outlooks
from app.store import series as series_store
from app.store.outlooks import OutlookRow
from app.store.series import Series

# Prometheus holds samples back for up to five seconds.
GRACE_SECONDS = 15
EXPECTATION = np.dtype([("slot", "<i8"), ("quantiles", "<f8", len(LEVELS))])

Expected = dict[int, Floats]  # by slot


def interval(spec: Spec) -> int:
    return (spec.schedule and spec.schedule.every) or spec.step


def settings_digest(collection: Collection) -> int:
    """An outlook that was made under other settings or exclusions is made again."""
    ranges = [(row.series_id, row.starts, row.ends) for row in collection.exclusions]
    return zlib.crc32(f"{collection.spec.model_dump_json()}{collection.serving}{ranges}".encode())


def live_origin(spec: Spec, series: Series | OutlookRow, now: float) -> int:
    """The slot after the newest whole one. A part of a slot's scrapes is noisier than them all."""
    over = int((now - GRACE_SECONDS - series.phase) // spec.step) - 1
    present = int((now - series.phase) // spec.step)
    whole = max(series.closed_slot, min(series.last_slot, over))
    # A glucose sensor gives one reading a slot, but one that is far ahead says nothing of now.
    if spec.unit and series.last_slot <= present + 1:
        whole = series.last_slot
    return min(whole, present) + 1


def refresh(service: Service, name: str, series_ids: Sequence[int]) -> None:
    """Forecast the series, keep the forecasts as any that are served, and publish them."""
    now = time.time()
    with service.reading(name) as (connection, collection):
        if (schedule := collection.spec.schedule) is None:
            return
        digest = settings_digest(collection)
        members = series_store.by_ids(connection, collection.id, series_ids)
        packed = outlooks.expected(connection, series_ids, digest)
        expected = {key: _unpack(packed.get(key, b"")) for key in members}
        targets, missed = [], []
        for key, series in members.items():
            origin = live_origin(collection.spec, series, now)
            targets.append(_target(service, connection, collection, series, origin))
            if origin - 1 not in expected[key]:
                earlier = anomalies.origin_for(collection, origin - 1)
                missed.append(_target(service, connection, collection, series, earlier))

    made = anomalies.forecast_each(service, collection, targets + missed)
    for target, prediction in zip(targets + missed, made, strict=True):
        slot = target.origin + collection.spec.anomaly_steps - 1
        quantiles = anomalies.expectation(collection, prediction.forecast if prediction else None)
        expected[_key(target)][slot] = quantiles
    rows = []
    for (key, series), target, prediction in zip(members.items(), targets, made, strict=False):
        published = {}
        if prediction and prediction.forecast.facts["status"] == "ok":
            # An excluded slot is a gap here, so a planned load test raises no alert.
            quantiles, newest = expected[key][target.origin - 1][:, None], target.history[-1:]
            [score] = anomalies.score(collection, series, quantiles, newest).tolist()
            published = _published(collection.spec, schedule, prediction.forecast)
            published |= {"observed": float(newest[0]), "score": score}
        rows.append(_row(collection, target, digest, published, expected[key]))

    archive.keep(service, collection, [each for each in made[: len(targets)] if each])
    with service.writing(name, durable=False) as (connection, current):
        left = series_store.by_ids(connection, current.id, list(members))
        outlooks.save(connection, [row for row in rows if row["series_id"] in left])


def _key(target: Target) -> int:
    assert target.series
    return target.series.key


def _target(
    service: Service, connection: Connection, collection: Collection, series: Series, origin: int
) -> Target:
    unchanged = Draft({series.name: series})
    history = service.histories.before(connection, collection, unchanged, series.name, origin)
    return Target(series, origin, collection.time_of(series, origin), history)


def _published(spec: Spec, schedule: Schedule, forecast: Forecast) -> dict[str, Any]:
    steps = [lead // spec.step - 1 for lead in spec.leads]
    levels = ((1 - schedule.band) / 2, 0.5, (1 + schedule.band) / 2)
    lower, median, upper = at_levels(forecast.served[:, steps], levels).tolist()
    thresholds = list(dict.fromkeys(forecast.thresholds))
    at_leads = forecast.chances(thresholds)[:, :, steps].round(4).tolist()
    chances = [[*threshold, *both] for threshold, both in zip(thresholds, at_leads, strict=True)]
    return {
        "leads": spec.leads,
        "lower": lower,
        "median": median,
        "upper": upper,
        "chances": chances,
        "score_lead": spec.anomaly_steps * spec.step,
    }


def _row(
    collection: Collection,
    target: Target,
    digest: int,
    published: dict[str, Any],
    expected: Expected,
) -> dict[str, Any]:
    spec = collection.spec
    # The newest closed slot stays, in case the same origin is forecast again.
    waiting = [each for each in expected.items() if each[0] >= target.origin - 1]
    return {
        "series_id": _key(target),
        "origin": target.origin,
        "settings": digest,
        "fresh_until": target.start + interval(spec) - spec.step + stale_seconds(spec.step),
        "published": published,
        "expected": np.array(waiting, EXPECTATION).tobytes(),
    }


def _unpack(data: bytes) -> Expected:
    records = np.frombuffer(data, EXPECTATION)
    return dict(zip(records["slot"].tolist(), records["quantiles"], strict=True))
