"""Nightscout entries, as apps upload them and as a site exports them."""

import hashlib
import math
import re
from typing import Any

import numpy as np

from app.arrays import Floats
from app.errors import InvalidInput
from app.formats import glucose
from app.formats.contents import NOT_A_READING, Contents, Naming
from app.formats.epochs import epoch_ms, iso_ms

# The fastest sensors report once a minute, so an equal value this close is the same reading.
_COPY_MS = 30_000
_DEXCOM = re.compile(r"dex|share|g[4-7]", re.IGNORECASE)


def looks_like(document: Any) -> bool:
    return any(isinstance(entry, dict) and "sgv" in entry for entry in as_entries(document))


def as_entries(document: Any) -> list[Any]:
    """A body's entries. An uploader expects an answer with one item for each."""
    return document if isinstance(document, list) else [document]


def read(document: Any, naming: Naming) -> Contents:
    return read_entries(as_entries(document), naming.file)


def read_entries(entries: list[Any], series: str) -> Contents:
    """The sensor readings in mg/dL, one source a device, and a count of the entries left out.

    Uploaders send a refused batch for ever, so an entry that cannot be used spoils no other.
    """
    contents = Contents("nightscout", profile="cgm", unit=glucose.MG_DL)
    rows, devices = [], []
    for position, entry in enumerate(entries):
        if not isinstance(entry, dict):
            raise InvalidInput(f"entry {position} is not a JSON object")
        kind = str(entry.get("type") or ("sgv" if "sgv" in entry else "")).strip().lower()
        if kind != "sgv":
            contents.skipped[NOT_A_READING] += 1
            continue
        spelled = iso_ms(entry.get("dateString") or entry.get("sysTime") or entry.get("date"))
        rows.append((_number(entry.get("date")), spelled, _number(entry.get("sgv"))))
        devices.append(str(entry.get("device") or ""))
    dates, spelled_ms, values = np.array(rows, np.float64).reshape(-1, 3).T
    ms = np.where(np.isnan(dates), spelled_ms, epoch_ms(dates))
    keep = contents.with_usable_times(np.ones(len(ms), bool), ms)
    keep = contents.with_usable_values(keep, values)
    keep = contents.leave_out(keep, values < glucose.LOWEST_REPORT, "sensor error code")
    keep = contents.leave_out(keep, values > 2 * glucose.LIBRE_HIGH, "value too large")

    by_device: dict[str, list[int]] = {}
    for row in np.flatnonzero(keep)[np.argsort(ms[keep], kind="stable")].tolist():
        by_device.setdefault(devices[row], []).append(row)
    for device, own in by_device.items():
        _add(contents, series, device, ms[own], values[own])
    return contents


def _add(contents: Contents, series: str, device: str, ms: Floats, values: Floats) -> None:
    is_copy = np.append(False, (np.diff(ms) < _COPY_MS) & (np.diff(values) == 0))
    keep = contents.leave_out(np.ones(len(ms), bool), is_copy, "copy of another entry")
    values = np.maximum(values, glucose.SENSOR_LOW)
    if _DEXCOM.search(device):
        values[values == glucose.DEXCOM_HIGH + 1] = glucose.DEXCOM_HIGH
    # A device's name may be its serial number.
    source = hashlib.sha256(device.encode(errors="replace")).hexdigest()[:12] if device else None
    contents.add_unchecked(series, ms[keep], values[keep], source=source)


def _number(field: Any) -> float:
    try:
        return math.nan if isinstance(field, bool) else float(field)
    except TypeError, ValueError, OverflowError:
        return math.nan
