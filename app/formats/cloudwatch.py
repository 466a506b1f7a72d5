"""Answers of CloudWatch's GetMetricData and GetMetricStatistics."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic import BaseModel

from app.errors import InvalidInput
from app.formats.contents import Contents, Naming

_STATISTICS = ("Average", "Sum", "Minimum", "Maximum", "SampleCount")


class _Result(BaseModel):
    Id: str
    Label: str | None = None
    Timestamps: list[datetime]
    Values: list[float | None]


class _MetricData(BaseModel):
    MetricDataResults: list[_Result]


class _Point(BaseModel):
    Timestamp: datetime
    Average: float | None = None
    Sum: float | None = None
    Minimum: float | None = None
    Maximum: float | None = None
    SampleCount: float | None = None


class _Statistics(BaseModel):
    Label: str
    Datapoints: list[_Point]


def looks_like(document: Any) -> bool:
    return isinstance(document, dict) and bool({"MetricDataResults", "Datapoints"} & set(document))


def read(document: Any, naming: Naming) -> Contents:
    results = _results(document)
    queries = defaultdict(set)
    for result in results:
        queries[result.Label].add(result.Id)
    is_alone = len({(result.Id, result.Label) for result in results}) == 1
    contents = Contents("cloudwatch", profile="cloud")
    for position, result in enumerate(results):
        if len(result.Timestamps) != len(result.Values):
            raise InvalidInput(f"result {position} has unequal numbers of Timestamps and Values")
        name = result.Label or result.Id
        # Two instances' CPUUtilization have one label and differ only in their query's id.
        if result.Label and len(queries[result.Label]) > 1:
            name += f"/{result.Id}"
        seconds = [t.replace(tzinfo=t.tzinfo or UTC).timestamp() for t in result.Timestamps]
        contents.add_unchecked(
            naming.file if naming.given and is_alone else naming.of_part(name),
            np.array(seconds) * 1000,
            np.array(result.Values, np.float64),
        )
    return contents


def _results(document: Any) -> list[_Result]:
    if not (isinstance(document, dict) and "Datapoints" in document):
        return _MetricData.model_validate(document).MetricDataResults
    answer = _Statistics.model_validate(document)
    times = [point.Timestamp for point in answer.Datapoints]
    columns = {name: [getattr(point, name) for point in answer.Datapoints] for name in _STATISTICS}
    return [
        _Result(Id=name, Label=answer.Label, Timestamps=times, Values=values)
        for name, values in columns.items()
        if any(value is not None for value in values)
    ]
