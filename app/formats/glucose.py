"""Glucose units and sensor limits."""

import re

import numpy as np

from app.arrays import Bools, Floats

MG_DL = "mg/dL"
MMOL_L = "mmol/L"
_IN_MG_DL = {MG_DL: 1.0, MMOL_L: 18.016}

# In mg/dL. A sensor that says LOW or HIGH is taken to read its limit.
SENSOR_LOW = 40.0
DEXCOM_HIGH = 400.0
LIBRE_HIGH = 500.0
LOWEST_REPORT = 39.0  # stands for LOW; anything less is an error code
# Wider than what sensors report, so that their lows all count.
POSSIBLE = {MG_DL: (20, 1000), MMOL_L: (1.1, 35)}


def factor(unit: str, to: str) -> float:
    return _IN_MG_DL[unit] / _IN_MG_DL[to]


def convert(values: Floats, unit: str, to: str) -> Floats:
    return values if unit == to else values * factor(unit, to)


def is_impossible(values: Floats, unit: str) -> Bools:
    low, high = POSSIBLE[unit]
    return (values < low) | (values > high)


def range_in_words(unit: str) -> str:
    low, high = POSSIBLE[unit]
    return f"from {low} to {high} {unit}"


def unit_in(heading: str) -> str | None:
    """The unit of concentration that a column's name states. A rate of change has none."""
    found = re.search(r"(mg.{0,3}d ?l|mmol.{0,3}l)(?!.?min)", heading, re.IGNORECASE)
    if not found:
        return None
    return MG_DL if found[1][1] in "gG" else MMOL_L


def unit_of(values: Floats) -> str:
    """The unit that glucose of this size is in. The two ranges do not meet."""
    return MMOL_L if len(values) and np.median(values) < 35 else MG_DL
