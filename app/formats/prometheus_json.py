"""Answers of Prometheus' query API that hold ranges."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from app.errors import InvalidInput
from app.formats.contents import Contents, Naming
from app.formats.epochs import epoch_ms
from app.formats.labels import NAME, is_counter, series_id


class Range(BaseModel):
    metric: dict[str, str] = {}
    values: list[tuple[float, float | None]] = []
    histograms: list[Any] = []


class _Data(BaseModel):
    result: list[Range]


class _Answer(BaseModel):
    data: _Data


def looks_like(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    data = document.get("data")
    return "errorType" in document or (isinstance(data, dict) and "result" in data)


def ranges(document: Any) -> list[Range]:
    if isinstance(document, dict) and document.get("status") == "error":
        raise InvalidInput(f"Prometheus answered with an error: {document.get('error')!r:.300}")
    data = document.get("data") if isinstance(document, dict) else None
    if isinstance(data, dict) and data.get("resultType", "matrix") != "matrix":
        raise InvalidInput("is the answer to an instant query; history comes from query_range")
    return _Answer.model_validate(document).data.result


def add(contents: Contents, found: Range, id: str, counters: Mapping[str, bool]) -> None:
    points = np.array(found.values, np.float64).reshape(-1, 2)
    if found.histograms:
        contents.skipped["native histogram"] += len(found.histograms)
    counter = is_counter(found.metric.get(NAME, ""), counters)
    contents.add_unchecked(id, epoch_ms(points[:, 0]), points[:, 1], counter=counter)


def read(document: Any, naming: Naming) -> Contents:
    contents = Contents("prometheus", profile="cloud")
    found = ranges(document)
    for each in found:
        is_named = each.metric and not (naming.given and len(found) == 1)
        add(contents, each, series_id(each.metric) if is_named else naming.file, _gauges(each))
    return contents


def _gauges(found: Range) -> dict[str, bool]:
    """A file declares no types, but a `thread_count` that often falls is plainly no counter."""
    values = np.array([value for _, value in found.values], np.float64)
    falls = np.count_nonzero(values[1:] < values[:-1])
    return {found.metric.get(NAME, ""): False} if falls > 2 + len(values) // 20 else {}
