"""What a schedule has published, in Prometheus' text format.

Lines are joined here, not by `prometheus_client`, which would escape a series' labels anew for
each of its lines.
"""

import re
import time
from functools import cache, lru_cache
from typing import Any

from app.errors import Conflict
from app.formats.durations import format_duration
from app.formats.labels import NAME, labels_of, series_id
from app.service.core import Service
from app.service.predicting import stale_seconds
from app.store import outlooks

FAMILIES = {
    "aftercast_forecast": "The median, this lead ahead.",
    "aftercast_forecast_lower": "The lower edge of the forecast's band.",
    "aftercast_forecast_upper": "The upper edge of the forecast's band.",
    "aftercast_threshold_probability": "The chance of being beyond the threshold at this lead.",
    "aftercast_crossing_probability": "The chance of that at any time up to this lead.",
    "aftercast_observed": "The newest whole step's value. For a counter, its rate a second.",
    "aftercast_anomaly_score": "Its normal deviate in the forecast made this lead earlier.",
    "aftercast_live_series": "Series with a recent reading.",
    "aftercast_published_series": "Live series with a forecast that is fresh and warmed up.",
    "aftercast_excluded_series": "Live series with none, because the present is excluded.",
}
MEDIAN, LOWER, UPPER, AT_LEAD, BY_LEAD, OBSERVED, SCORE, LIVE, PUBLISHED, EXCLUDED = FAMILIES

# Names that we or Prometheus give a meaning. Those that already have the prefix get it again, so
# that no two label sets become one.
_TAKEN = re.compile(
    r"(exported_)*(collection|metric|series|lead|direction|threshold|le|quantile|__.*)", re.DOTALL
)
_CLASSIC = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_duration = cache(format_duration)

Lines = dict[str, list[str]]  # by family


def scrape(service: Service, name: str, *, utf8_names: bool) -> str:
    """`utf8_names` says that the scraper takes any text as a label's name, as Prometheus 3 does."""
    now = time.time()
    with service.reading(name) as (connection, collection):
        if collection.spec.schedule is None:
            raise Conflict(f'The collection has no schedule. Add "schedule": {{}} to {name!r}.')
        step = collection.spec.step
        since = now - stale_seconds(step)
        rows = outlooks.published(connection, collection.id, step=step, since=since)
    lines: Lines = {family: [] for family in FAMILIES}
    ours = f'collection="{name}"'
    paused = {
        row.series_id for row in collection.exclusions if row.starts <= now and since < row.ends
    }
    counts = {LIVE: len(rows), PUBLISHED: 0, EXCLUDED: 0}
    for key, id, until, published in rows:
        if published and until >= now:
            _add_series(lines, f"{ours},{_labels(id, utf8_names)}", published)
            counts[PUBLISHED] += 1
        elif key in paused or None in paused:
            counts[EXCLUDED] += 1
    for family, count in counts.items():
        lines[family].append(f"{family}{{{ours}}} {count}\n")
    return "".join(
        f"# HELP {family} {help}\n# TYPE {family} gauge\n{''.join(lines[family])}"
        for family, help in FAMILIES.items()
    )


@lru_cache(100_000)
def _labels(series: str, utf8_names: bool) -> str:
    own = labels_of(series)
    if not own or not (utf8_names or all(map(_CLASSIC.fullmatch, own))):
        labels = {"series": series}
    else:
        metric = own.pop(NAME, "")
        labels = {f"exported_{key}" if _TAKEN.fullmatch(key) else key: own[key] for key in own}
        labels["metric"] = metric
    # Prometheus fills in our own job and address where these are absent, but not where empty.
    empty = "".join(f',{key}=""' for key in ("instance", "job") if key not in labels)
    return series_id(labels)[1:-1] + empty


def _add_series(lines: Lines, labels: str, published: dict[str, Any]) -> None:
    leads = [f'{labels},lead="{_duration(lead)}"' for lead in published["leads"]]

    def add(family: str, values: list[float], more: str = "") -> None:
        pairs = zip(leads, values, strict=True)
        lines[family] += [f"{family}{{{lead}{more}}} {value!r}\n" for lead, value in pairs]

    add(MEDIAN, published["median"])
    add(LOWER, published["lower"])
    add(UPPER, published["upper"])
    for direction, value, at_lead, by_lead in published["chances"]:
        shown = repr(value).removesuffix(".0")
        threshold = f',direction="{direction}",threshold="{shown}"'
        add(AT_LEAD, at_lead, threshold)
        add(BY_LEAD, by_lead, threshold)
    if published["observed"] is not None:
        lines[OBSERVED].append(f"{OBSERVED}{{{labels}}} {published['observed']!r}\n")
    if published["score"] is not None:
        lead = _duration(published["score_lead"])
        lines[SCORE].append(f'{SCORE}{{{labels},lead="{lead}"}} {published["score"]!r}\n')
