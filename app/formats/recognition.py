"""The step, unit and profile that readings show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app import limits
from app.arrays import Floats
from app.errors import InvalidInput
from app.formats import glucose
from app.formats.contents import Contents
from app.formats.dataset import Dataset, SeriesReadings
from app.formats.durations import format_duration
from app.formats.options import LONG_STEPS, Joining, ReadOptions
from app.timeline import DAY, MONTH, SLACK

_ROUND_STEPS = np.array(
    [1, 2, 5, 10, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
)
_SENSOR_STEP = 300
_FEWEST_TO_JUDGE = 48


def assemble(files: Sequence[Contents], options: ReadOptions) -> Dataset:
    """Join files' contents. Series with the same id become one."""
    whole = Contents(", ".join(dict.fromkeys(each.format for each in files)))
    for each in files:
        whole.skipped += each.skipped
        whole.notes += each.notes
    files = [each for each in files if each.series]
    if not files:
        raise InvalidInput(_no_readings(whole))
    steps = [(_own_step(one), len(one.times) - 1) for each in files for one in each.series]
    step = options.step or _commonest_step(steps, files, options)
    profile = options.profile or _profile(files, step, options)
    if {"cgm", "cloud"} <= {each.profile for each in files}:
        raise InvalidInput("the files mix glucose with server metrics: read them separately")
    if isinstance(options, Joining):
        for each in files:
            _refuse_other_kind(each, options.collection_profile)
    units = [_unit(each, options) if profile == "cgm" else None for each in files]
    unit = (options.unit or units[0]) if profile == "cgm" else None

    parts: dict[tuple[str, str | None], list[SeriesReadings]] = {}
    for each, own_unit in zip(files, units, strict=True):
        for one in each.series:
            if own_unit and unit:
                one = replace(one, values=glucose.convert(one.values, own_unit, unit))
            parts.setdefault((one.id, one.source), []).append(one)
    for pieces in parts.values():
        whole.add(_joined(pieces))
    place = {name: i for i, name in enumerate(dict.fromkeys(name for name, _ in parts))}
    series = sorted(whole.series, key=lambda one: (place[one.id], one.times[0]))

    slower = [own for own, _ in steps if own and own > 1.5 * step]
    if slower:
        whole.notes.append(
            f"{len(slower):,} of {len(steps):,} series have a longer step, such as "
            f"{format_duration(slower[0])}, and so have gaps at {format_duration(step)}"
        )
    if unit and (count := sum(glucose.is_impossible(one.values, unit).sum() for one in series)):
        whole.notes.append(
            f"{count:,} of the values are no glucose level {glucose.range_in_words(unit)}, "
            "and count as gaps"
        )
    notes = tuple(dict.fromkeys(whole.notes))
    return Dataset(whole.format, step, unit, profile, series, dict(whole.skipped), notes)


def _no_readings(contents: Contents) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in contents.skipped.items())
    return "found no readings" + (f" (rows left out: {reasons})" if reasons else "")


def _joined(pieces: list[SeriesReadings]) -> SeriesReadings:
    if len(pieces) == 1:
        return pieces[0]
    times = np.concatenate([piece.times for piece in pieces])
    return replace(pieces[0], times=times, values=np.concatenate([p.values for p in pieces]))


def _own_step(series: SeriesReadings) -> int | None:
    if len(series.times) < 2:
        return None
    # The lower median, since a gap only ever lengthens an interval.
    seconds = float(np.quantile(np.diff(series.times), 0.5, method="lower")) / 1000
    if 26 * DAY <= seconds <= 35 * DAY and _keeps_to_months(series.times / 1000):
        return MONTH
    nearest = int(_ROUND_STEPS[np.abs(_ROUND_STEPS - seconds).argmin()])
    return nearest if abs(nearest - seconds) <= 0.05 * nearest else max(round(seconds), 1)


def _keeps_to_months(seconds: Floats) -> bool:
    """Unlike readings every 28 or 30 days, which are evenly spaced and drift through the month."""
    is_even = len(seconds) > 3 and np.ptp(np.diff(seconds)) <= 3600
    months = (seconds - seconds[0]) / MONTH
    return bool(not is_even and np.quantile(np.abs(months - np.rint(months)), 0.9) < SLACK)


def _commonest_step(
    steps: list[tuple[int | None, int]], files: Sequence[Contents], options: ReadOptions
) -> int:
    votes: Counter[int] = Counter()
    for step, intervals in steps:
        if step:
            votes[step] += intervals
    if not votes:
        if options.profile == "cgm" or all(each.profile == "cgm" for each in files):
            return _SENSOR_STEP
        other_way = ", or --format wide if their ids only number the rows" * (len(steps) > 2)
        raise InvalidInput(f"no series has two readings to show the step: pass --step{other_way}")
    step = votes.most_common(1)[0][0]
    if step > limits.MAX_STEP:
        raise InvalidInput(f"readings are {round(step / DAY)} days apart, and {LONG_STEPS}")
    return step


def _profile(files: Sequence[Contents], step: int, options: ReadOptions) -> str:
    stated = {each.profile for each in files}
    series = [one for each in files for one in each.series]
    if "cloud" in stated:
        return "cloud"
    in_range = all(1 <= np.median(one.values) <= 600 for one in series)
    if options.unit or (stated == {"cgm"} and in_range) or _are_sensor_traces(series):
        return "cgm"
    # The cloud profile only keeps forecasts from going below zero.
    never_negative = all(one.values.min() >= 0 for one in series)
    return "cloud" if never_negative and step <= 3600 else "generic"


def _refuse_other_kind(contents: Contents, profile: str) -> None:
    """One file in the wrong collection would teach its corrector, and be shown to its keys."""
    if profile == "cloud" and contents.profile == "cgm" and contents.unit:
        raise InvalidInput(
            "holds glucose, and the collection is for server metrics: import into another, "
            "or pass --profile cloud"
        )
    if profile == "cgm" and contents.profile != "cgm":
        judged = [
            replace(one, values=glucose.convert(one.values, unit, glucose.MG_DL))
            for one in contents.series
            if len(one.values) >= _FEWEST_TO_JUDGE
            for unit in [glucose.unit_of(one.values)]
        ]
        if contents.profile == "cloud" or not _mostly_like_glucose(judged):
            raise InvalidInput(
                "does not look like glucose, which the collection is for: import into another, "
                "or pass --profile cgm if it is glucose"
            )


def _are_sensor_traces(series: list[SeriesReadings]) -> bool:
    """Whether nearly all readings are in series that look like a sensor's trace in mg/dL.

    The test is strict, because the profile bounds forecasts. Traces in mmol/L look too much
    like temperatures and load averages to be told by their numbers.
    """
    in_range = all(one.values.min() >= 18 and one.values.max() <= 610 for one in series)
    return in_range and _mostly_like_glucose(series)


def _mostly_like_glucose(series: list[SeriesReadings]) -> bool:
    like = sum(len(one.values) for one in series if _moves_like_glucose(one))
    return like >= 0.8 * sum(len(one.values) for one in series)


def _moves_like_glucose(series: SeriesReadings) -> bool:
    values, step = series.values, _own_step(series)
    if len(values) < _FEWEST_TO_JUDGE or not step or not 60 <= step <= 900:
        return False
    changes = np.diff(values)
    # Sensors give whole mg/dL or tenths of mmol/L, so few distinct values.
    coarse = np.median(np.diff(np.unique(values))) >= 0.3 if changes.any() else False
    # Glucose has momentum, where a noisy gauge takes back its last change.
    momentum = np.mean(np.sign(changes[1:]) * np.sign(changes[:-1])) > 0
    return bool(
        coarse
        and momentum
        and 70 <= np.median(values) <= 300
        and 0.5 <= np.mean(np.abs(changes)) <= 0.5 * values.std()
    )


def _unit(contents: Contents, options: ReadOptions) -> str:
    """The unit that a file's values are in. A label that their size contradicts is refused."""
    values = np.concatenate([one.values[:1000] for one in contents.series])
    shown = glucose.unit_of(values)
    in_mg_dl = glucose.convert(values, shown, glucose.MG_DL)
    if np.mean((in_mg_dl < 18) | (in_mg_dl > 1000)) > 0.5:
        raise InvalidInput("the values are too small or too large for the cgm profile")
    claimed = contents.unit or options.unit
    if claimed and shown not in (contents.unit, options.unit):
        raise InvalidInput(
            f"the values are said to be in {claimed} but have the size of {shown}: "
            f"pass --unit {shown}, or --profile generic if they are not glucose"
        )
    return shown
