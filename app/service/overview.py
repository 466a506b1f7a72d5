"""What a collection is learning, how its series screen, and what one series was served."""

import math
from collections import Counter
from typing import Any

from app.correction import regime
from app.service import growth, jobs
from app.service.catalog import find_series
from app.service.core import Service
from app.service.forecast_ids import forecast_id
from app.store import overview
from app.store.jobs import ACTIVE
from app.timeline import rfc3339

MOST_MAPPED = 400
RECENT_JOBS = 5


def learning(service: Service, name: str) -> dict[str, Any]:
    recent = jobs.newest(service, limit=RECENT_JOBS, collection_names=[name])
    with service.reading(name) as (connection, collection):
        is_filling = overview.is_filling(connection, collection.id)
    active = [job for job in recent if job["status"] in ACTIVE]
    return {
        "due": growth.needs_fit(collection) or growth.needs_backfill(collection),
        "backfilling": is_filling and bool(active),
        "job": active[-1] if active else next(iter(recent), None),
        "slots_to_fit": growth.slots_to_fit(collection.frame),
    }


def regimes(service: Service, name: str) -> dict[str, Any]:
    """From the stored screens. Nothing is screened for it."""
    with service.reading(name) as (connection, collection):
        rows = overview.screens(connection, collection.id)
    counts = Counter(row.screen["verdict"] for row in rows)
    placed = [row for row in rows if row.screen["period"]]
    return {
        "context": collection.frame.context,
        "concentrated": regime.CONCENTRATED,
        "verdicts": [
            {"verdict": verdict, "series": count, "explanation": regime.EXPLANATIONS[verdict]}
            for verdict, count in counts.most_common()
            if verdict in regime.EXPLANATIONS
        ],
        "series": [
            {"id": row.name} | {k: row.screen[k] for k in ("period", "concentration", "verdict")}
            for row in placed[:: math.ceil(len(placed) / MOST_MAPPED) or 1]
        ],
    }


def stored_forecasts(
    service: Service, name: str, series_name: str, *, limit: int
) -> dict[str, Any]:
    with service.reading(name) as (connection, collection):
        series = find_series(connection, collection, series_name)
        rows = overview.newest_forecasts(connection, series.key, limit=limit)
    return {
        "id": series.name,
        "timezone": collection.timezone_of(series),
        "forecasts": [
            {
                "forecast_id": forecast_id(series, row.origin, row.digest),
                "start": rfc3339(collection.time_of(series, row.origin)),
                "method": row.method,
            }
            for row in rows
        ],
    }
