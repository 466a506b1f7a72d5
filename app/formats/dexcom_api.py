"""Answers of the Dexcom API's `egvs` call."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from app.formats import glucose
from app.formats.contents import Contents, Naming, source_label

_LIMITS = {"low": glucose.SENSOR_LOW, "high": glucose.DEXCOM_HIGH}


class _Record(BaseModel):
    systemTime: datetime  # UTC, where `displayTime` follows the wearer's clock
    value: float | None = None
    status: str | None = None
    unit: str | None = None
    transmitterId: str | None = None


class _Answer(BaseModel):
    records: list[_Record] = Field(validation_alias=AliasChoices("records", "egvs"))
    unit: str | None = None


def looks_like(document: Any) -> bool:
    if isinstance(document, list):
        return any(isinstance(item, dict) and "systemTime" in item for item in document[:10])
    if not isinstance(document, dict):
        return False
    # Calibrations and events come in the same envelope.
    is_egv = "egv" in str(document.get("recordType") or "egv").lower()
    return "egvs" in document or (is_egv and isinstance(document.get("records"), list))


def read(document: Any, naming: Naming) -> Contents:
    answer = _Answer.model_validate({"egvs": document} if isinstance(document, list) else document)
    units = [glucose.unit_in(r.unit or answer.unit or "") or glucose.MG_DL for r in answer.records]
    unit = units[0] if units else glucose.MG_DL
    contents = Contents("dexcom-api", profile="cgm", unit=unit)
    by_transmitter: dict[str | None, list[tuple[float, float]]] = {}
    for record, own_unit in zip(answer.records, units, strict=True):
        moment = record.systemTime.replace(tzinfo=record.systemTime.tzinfo or UTC)
        point = moment.timestamp() * 1000, _value(record, own_unit) * glucose.factor(own_unit, unit)
        by_transmitter.setdefault(record.transmitterId, []).append(point)
    for points in by_transmitter.values():
        ms, values = np.array(points).T
        source = source_label(ms) if len(by_transmitter) > 1 else None
        contents.add_unchecked(naming.file, ms, values, source=source)
    return contents


def _value(record: _Record, unit: str) -> float:
    scale = glucose.factor(glucose.MG_DL, unit)
    if limit := _LIMITS.get((record.status or "").strip().lower()):
        return limit * scale
    if record.value is None or record.value < (glucose.LOWEST_REPORT - 0.5) * scale:
        return np.nan
    return min(max(record.value, glucose.SENSOR_LOW * scale), glucose.DEXCOM_HIGH * scale)
