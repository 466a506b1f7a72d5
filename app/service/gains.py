"""Where the gain over frozen comes from: which times, and which series."""

from typing import Any

import numpy as np

from app.arrays import Floats, Ints
from app.correction.intervals import gain_interval, groups_of
from app.correction.scoring import observed_mean
from app.service import scores
from app.service.core import Service
from app.store import series as series_store
from app.timeline import rfc3339

MOST_PERIODS, MOST_RANKED = 40, 5
# A bootstrap's cost grows with its groups, and merging groups only widens its interval.
MOST_GROUPS = 200
# Corrected forecasts must cover this many separate horizons, or an interval would be too bold.
FEWEST_SPANS = 20


def gains(service: Service, name: str, series_name: str | None = None) -> dict[str, Any]:
    """The scores, with their gain in CRPS broken down."""
    found = scores.scored(service, name, series_name)
    losses = np.array([observed_mean(found.cards[f"{side}_crps"]) for side in ("served", "frozen")])
    span = found.cards.grid.shape[2] * found.spec.step
    # Outcomes that are partly in end in the future, so forecasts are placed a horizon earlier.
    starts = found.ends - span
    return scores.summary(found) | {
        "interval": _interval(found, losses, starts, span),
        "periods": _periods(losses, starts, found.spec.step),
        "series": _ranking(service, name, losses, found.series),
    }


def _interval(
    found: scores.Scored, losses: Floats, starts: Ints, span: int
) -> tuple[float, float] | None:
    each = zip(found.series.tolist(), starts.tolist(), found.methods, strict=True)
    spans = {(key, start // span) for key, start, method in each if method != "frozen"}
    if len(spans) < FEWEST_SPANS:
        return None
    groups = groups_of(found.series.astype(str).tolist(), starts, span=span) % MOST_GROUPS
    return gain_interval(losses=losses[0], reference=losses[1], groups=groups)


def _grouped(losses: Floats, labels: Ints) -> dict[int, dict[str, Any]]:
    """`losses` are [served and frozen, forecast]."""
    distinct, member, counts = np.unique(labels, return_inverse=True, return_counts=True)
    served, frozen = (np.bincount(member, side).tolist() for side in losses)
    return {
        label: {"forecasts": count, "gain": scores.gain(served[place], frozen[place])}
        for place, (label, count) in enumerate(zip(distinct.tolist(), counts.tolist(), strict=True))
    }


def _periods(losses: Floats, starts: Ints, step: int) -> list[dict[str, Any]]:
    if not len(starts):
        return []
    # Doubling keeps the periods' edges still while forecasts arrive.
    seconds = step
    while starts.max() // seconds - starts.min() // seconds >= MOST_PERIODS:
        seconds *= 2
    return [
        {"start": rfc3339(number * seconds), "seconds": seconds, **group}
        for number, group in _grouped(losses, starts // seconds).items()
    ]


def _ranking(service: Service, name: str, losses: Floats, series: Ints) -> dict[str, Any]:
    groups = _grouped(losses, series)
    moved = sorted((key for key in groups if groups[key]["gain"]), key=lambda k: groups[k]["gain"])
    helped = [key for key in reversed(moved) if groups[key]["gain"] > 0]
    hurt = [key for key in moved if groups[key]["gain"] < 0]
    with service.reading(name) as (connection, collection):
        wanted = helped[:MOST_RANKED] + hurt[:MOST_RANKED]
        members = series_store.by_ids(connection, collection.id, wanted)

    def named(keys: list[int]) -> list[dict[str, Any]]:
        return [{"id": members[key].name, **groups[key]} for key in keys if key in members]

    return {
        "scored": len(groups),
        "helped": len(helped),
        "hurt": len(hurt),
        "helped_most": named(helped),
        "hurt_most": named(hurt),
    }
