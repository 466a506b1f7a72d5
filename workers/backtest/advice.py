"""What to tell the user of their data, and of why nothing was corrected."""

from typing import Any

from app.formats.dataset import Dataset
from app.service.admission import shortest_context
from app.service.spec import Spec

Fitted = dict[str, Any] | None  # a fit's report; None if there was too little to fit on

# The blend's starting weights are judged on a whole history, which must hold separate horizons.
HORIZONS_TO_LEARN = 15
# With a shorter horizon, that many of them hold too few windows for a fit.
SHORTEST_HORIZON = 8


def is_too_short(fitted: Fitted) -> bool:
    """Whether the blend, which wins most often, could not even be tried."""
    return fitted is None or "blend" not in fitted["trials"]


def why_frozen(fitted: Fitted, *, is_constant: bool) -> str:
    if is_constant:
        return "the values never change"
    if fitted is None or is_too_short(fitted):
        return "the history is too short to learn a correction from"
    if fitted["vetoed_for_lows"]:
        return "the corrections that gained on held-out history made warnings of lows worse"
    if any(trial["beats_noise"] for trial in fitted["trials"].values()):
        return "the corrections that gained on held-out history hurt the largest series"
    if any(trial["gain"] > 0 for trial in fitted["trials"].values()):
        return "no correction proved itself on held-out history"
    return "no correction beat the frozen model on held-out history"


def frozen_advice(fitted: Fitted, spec: Spec, readings: int, *, tested: int = 0) -> list[str]:
    """`readings` are the most that the fit saw of a series, and `tested` the most that follow."""
    longest = (readings - shortest_context(spec.context)) // HORIZONS_TO_LEARN
    if not is_too_short(fitted) and longest >= spec.horizon:
        return []
    if tested > readings:
        return [
            f"The fit saw only the {counted(readings, 'reading')} before the test. "
            "Pass --test-start with a later date."
        ]
    other_way = (
        f", or try --horizon {longest}" if SHORTEST_HORIZON <= longest < spec.horizon else ""
    )
    return [
        f"The longest history has {counted(readings, 'reading')}, which is little for a horizon of "
        f"{spec.horizon}. Give more history or more series{other_way}."
    ]


def data_notes(dataset: Dataset) -> list[str]:
    notes = []
    if counters := len({series.id for series in dataset.series if series.counter}):
        notes.append(f"For {counted(counters, 'counter')}, the rate per second is used.")
    return notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
