"""History from a Prometheus, under the ids that its remote write gives the same series."""

import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx
import yaml
from pydantic import ValidationError

from aftercast.cli.client import connect, document, send
from app.errors import InvalidInput
from app.formats import prometheus_json
from app.formats.contents import Contents
from app.formats.dataset import Dataset
from app.formats.durations import parse_duration
from app.formats.labels import declared_counters, series_id
from app.formats.options import ReadOptions
from app.formats.recognition import assemble
from app.service.remote_writing import reason_to_drop
from app.service.spec import Rules

_SELECTOR = re.compile(
    r"""([a-zA-Z_:][\w:]*)?\s*(\{([^"'`{}]|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'|`[^`]*`)*\})?"""
)
_RAW_SECONDS_A_CALL = 6 * 3600
_POINTS_A_CALL = 2000  # Prometheus refuses more than 11,000 a series
_EXPRESSION_STEP = 60


def pull(
    url: str,
    query: str,
    since: str,
    labels: list[str],
    options: ReadOptions,
    progress: Callable[[float], None],
    *,
    settings: Mapping[str, Any] | None = None,
) -> Dataset:
    """`settings` are the collection's. What remote write would not store there is left out."""
    try:
        span = parse_duration(since)
    except ValueError as error:
        raise InvalidInput(f"--since: {error}") from None
    if not all("=" in label[1:] for label in labels):
        raise InvalidInput("--label takes NAME=VALUE")
    rules = Rules.model_validate((settings or {}).get("rules", ()))
    contents = Contents("prometheus", profile="cloud")
    with connect(url, {}) as http:
        added = _external_labels(http) | dict(label.split("=", 1) for label in labels)
        counters = _counters(http)
        calls = _calls(query.strip(), span, options.step or _EXPRESSION_STEP)
        for done, (path, parameters) in enumerate(calls, 1):
            answer = document(send(http, "GET", path, params=parameters))
            try:
                found = prometheus_json.ranges(answer)
            except ValidationError:
                raise InvalidInput("--prometheus did not answer as a Prometheus does") from None
            for each in found:
                id = series_id(added | each.metric) if each.metric else options.series or query
                if reason := reason_to_drop(rules, id):
                    contents.skipped[reason] += len(each.values)
                else:
                    prometheus_json.add(contents, each, id, counters)
            progress(done / len(calls))
    if not contents.series:
        reasons = "".join(f" Left out {n:,}: {reason}." for reason, n in contents.skipped.items())
        raise InvalidInput(f"The query found no readings in the last {since}.{reasons}")
    if added:
        contents.notes.append(f"added the labels that remote write adds: {series_id(added)!r}")
    return assemble([contents], options)


def _calls(query: str, span: int, step: int) -> list[tuple[str, dict[str, Any]]]:
    now = math.ceil(time.time())
    if _SELECTOR.fullmatch(query):
        # A range selector gives the very samples that remote write sends. `query_range` would
        # repeat the last one through an outage, and turn a counter's rate into spikes.
        length = min(span, _RAW_SECONDS_A_CALL)
        return [
            ("/api/v1/query", {"query": f"{query}[{min(length, now - at)}s]", "time": end})
            for at in range(now - span, now, length)
            for end in [min(at + length, now)]
        ]
    length = step * _POINTS_A_CALL
    return [
        (
            "/api/v1/query_range",
            {"query": query, "start": at, "end": min(at + length - step, now), "step": step},
        )
        for at in range((now - span) // step * step, now, length)
    ]


def _optional(http: httpx.Client, path: str) -> dict[str, Any]:
    """Servers that copy Prometheus' query API often lack its other calls."""
    response = send(http, "GET", path)
    data = document(response).get("data") if response.is_success else None
    return data if isinstance(data, dict) else {}


def _external_labels(http: httpx.Client) -> dict[str, str]:
    """Remote write adds these to every series, and queries do not show them."""
    text = _optional(http, "/api/v1/status/config").get("yaml", "")
    configuration = yaml.load(text, yaml.BaseLoader) or {}  # every value stays text
    return configuration.get("global", {}).get("external_labels", {})


def _counters(http: httpx.Client) -> dict[str, bool]:
    families = _optional(http, "/api/v1/metadata")
    return declared_counters((name, each["type"]) for name in families for each in families[name])
