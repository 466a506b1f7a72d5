"""What to tell the user of their data, and of why nothing was corrected."""

from typing import Any

from app.formats.dataset import Dataset
from app.service.spec import Spec
from app.timeline import DAY

Fitted = dict[str, Any] | None  # a fit's report; None if there was too little to fit on

# The blend's starting weights are judged on a whole history, which must hold separate horizons.
HORIZONS_TO_LEARN = 15
# With a shorter horizon, that many of them hold too few windows for a fit.
SHORTEST_CONTEXT, SHORTEST_HORIZON = 32, 8


def is_too_short(fitted: Fitted) -> bool:
    """Whether the blend, which wins most often, could not even be tried."""
    return fitted is None or "blend" not in fitted["trials"]


def why_frozen(fitted: Fitted) -> str:
    if fitted is None or is_too_short(fitted):
        return "the history is too short to learn a correction from"
    if fitted["vetoed_for_lows"]:
        return "the corrections that gained on held-out history made warnings of lows worse"
    if any(trial["beats_noise"] for trial in fitted["trials"].values()):
        return "the corrections that gained on held-out history hurt the largest series"
    if any(trial["gain"] > 0 for trial in fitted["trials"].values()):
        return "no correction proved itself on held-out history"
    return "no correction beat the frozen model on held-out history"


def frozen_advice(fitted: Fitted, spec: Spec, readings: int) -> list[str]:
    """`readings` are those of the longest series that the fit saw."""
    if not is_too_short(fitted) and readings - spec.context >= HORIZONS_TO_LEARN * spec.horizon:
        return []
    # A shorter context weakens the frozen model too, so it is advised only where it must be.
    context = spec.context
    while context > max(readings // 2, SHORTEST_CONTEXT):
        context //= 2
    longest = (readings - context) // HORIZONS_TO_LEARN
    changes = [
        f"--{name} {value}"
        for name, value in (("context", context), ("horizon", min(longest, spec.horizon)))
        if value != getattr(spec, name)
    ]
    other_way = f", or try {' '.join(changes)}" if changes and longest >= SHORTEST_HORIZON else ""
    return [
        f"The longest history has {counted(readings, 'reading')}, which is little for a context of "
        f"{spec.context} and a horizon of {spec.horizon}. Give more history or more "
        f"series{other_way}."
    ]


def data_notes(dataset: Dataset) -> list[str]:
    notes = []
    if counters := len({series.id for series in dataset.series if series.counter}):
        notes.append(f"For {counted(counters, 'counter')}, the rate per second is used.")
    if dataset.step > 28 * DAY:
        notes.append(
            f"A step is always {dataset.step // DAY} days, not a calendar month, so times drift "
            "from the months and now and then two readings are averaged."
        )
    return notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
