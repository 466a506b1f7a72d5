"""Tell glucose from a sensor's error codes, and from values in the other unit."""

import numpy as np

from app.arrays import Bools, Floats
from app.errors import InvalidInput
from app.formats import glucose
from app.formats.glucose import MG_DL, MMOL_L
from app.service.spec import GLUCOSE_DEFAULTS, Spec, Thresholds

HIGHEST_ERROR_CODE = 12
# No living person's glucose stays on the wrong side of these for an hour.
HIGHEST_MMOL_L, LOWEST_MG_DL, UNIT_EVIDENCE = 30, 39, 12


def is_impossible(values: Floats, spec: Spec) -> Bools:
    return glucose.is_impossible(values, spec.unit) if spec.unit else np.zeros(values.shape, bool)


def plausible(values: Floats, spec: Spec) -> Floats:
    """With gaps for what cannot be glucose. An error code of 5 must not raise a low alarm."""
    if spec.unit is None:
        return values
    impossible = is_impossible(values, spec)
    return np.where(impossible, np.nan, values) if impossible.any() else values


def range_in_words(spec: Spec) -> str:
    return glucose.range_in_words(spec.unit or MG_DL)


def check_unit(values: Floats, spec: Spec, where: str) -> None:
    if spec.unit is None or len(observed := values[values > 0]) < UNIT_EVIDENCE:
        return
    in_mg_dl = spec.unit == MG_DL
    foreign = observed[observed < HIGHEST_MMOL_L if in_mg_dl else observed >= LOWEST_MG_DL]
    if len(foreign) < UNIT_EVIDENCE or len(foreign) <= len(observed) / 2:
        return
    are_codes = foreign.max() <= HIGHEST_ERROR_CODE and not (foreign % 1).any()
    if not are_codes or len(foreign) == len(observed):
        raise InvalidInput(
            f"{where}: values look like {MMOL_L if in_mg_dl else MG_DL}, "
            f"but the collection's unit is {spec.unit}."
        )


def check_bounds(spec: Spec) -> None:
    """Forecasts stay within them, so tight ones would silence an alarm."""
    if spec.unit is None:
        return
    usual = GLUCOSE_DEFAULTS[spec.unit]["thresholds"]
    low, high = min(usual["below"]), max(usual["above"])
    for bounds in filter(None, [spec.bounds, *(rule.bounds for rule in spec.rules.root)]):
        lower, upper = bounds.pair
        if lower >= low or upper <= high:
            raise InvalidInput(
                f"bounds must reach below {low:g} and above {high:g} {spec.unit}, "
                "or lows and highs could not be forecast."
            )


def check_thresholds(thresholds: Thresholds, spec: Spec) -> None:
    """One in the other unit would make an alarm that never fires, or never stops."""
    values = np.array([*thresholds.below, *thresholds.above], float)
    if len(wrong := values[np.isnan(plausible(values, spec))]):
        raise InvalidInput(
            f"thresholds: {wrong[0]:g} is not a glucose level {range_in_words(spec)}."
        )
