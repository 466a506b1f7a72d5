"""Lay another forecaster's rows on the readings, or say why they do not fit."""

from collections import Counter

import numpy as np
import pandas as pd

from app import limits
from app.arrays import Bools, Floats, Ints
from app.errors import InvalidInput
from app.formats.counters import rates
from app.formats.dataset import Dataset
from app.formats.durations import format_duration
from app.formats.other_forecasts import OtherForecasts
from app.formats.rows import CLOCKS_WENT_BACK, ZONE_FROM_HEADING
from app.timeline import SLACK, rfc3339
from workers.backtest.rival import Rival
from workers.backtest.stream import MOST_MOMENTS

SAME_TIME_MS = 1000  # files often drop a reading's milliseconds
# `y` may be rounded, or revised here and there. Beyond this it is some other series.
Y_TOLERANCE, MOST_Y_DIFFERING = 0.05, 0.1
AS_SEEN = "Give the readings as your forecaster saw them: the same times, zone, step and unit."


def match(
    dataset: Dataset,
    other: OtherForecasts,
    *,
    horizon: int | None,
    test_start: float | None,
    most_windows: int,
) -> Rival:
    """Refuses forecasts that are not of these readings. The default horizon is their own."""
    if other.on_wall_clock and CLOCKS_WENT_BACK in dataset.notes:
        raise InvalidInput("--against: clocks went back in the readings, so pass --timezone.")
    if other.on_wall_clock and ZONE_FROM_HEADING in dataset.notes:
        raise InvalidInput(
            "--against: its times state no zone, and the readings' heading states another than "
            "--timezone does. Pass the heading's zone, or add offsets to the times."
        )
    rows, left_out = other.rows.copy(), Counter[str]()

    def leave_out(faulty: Bools | pd.Series, reason: str, advice: str = "") -> None:
        nonlocal rows
        if faulty.all():
            raise InvalidInput(f"--against: every row {reason}. {advice}".strip())
        left_out[reason] += int(faulty.sum())
        rows = rows[~faulty]

    leave_out(rows[["cutoff", "time"]].isna().any(axis=1), "lacks a time, or has an ambiguous one")
    gaps = np.isnan(sum(other.quantiles.values(), other.rows["point"].to_numpy()))
    leave_out(gaps[rows.index], "lacks its forecast or one of its quantiles")
    records = _records(dataset)
    if len(records) == 1 and rows["id"].nunique() == 1:
        rows["id"] = next(iter(records))
    leave_out(rows["id"] == "", "lacks a unique_id", "The readings hold more than one series.")
    leave_out(
        ~rows["id"].isin(records.keys()),
        "names a series that the readings lack",
        f"Its unique_id is {rows['id'].iloc[0][:80]!r}, and theirs {next(iter(records))[:80]!r}.",
    )
    if test_start is not None:
        leave_out(rows["cutoff"] < 1000 * test_start, "has its cutoff before --test-start")
    rows["cutoff"] = _last_seen(records, rows, dataset.step)
    rows["step"] = _steps(rows, dataset.step)
    leave_out(rows["step"] > (horizon or limits.MAX_HORIZON), "lies beyond the horizon")
    rows["moment"] = _readings_at(records, rows, "cutoff")[0] + 1
    leave_out(rows["moment"].isna(), "has no reading at its cutoff", AS_SEEN)
    _check_actuals(records, rows)
    ends = rows["id"].map({name: times[-1] for name, (times, _) in records.items()})
    leave_out(rows["time"] >= ends + SAME_TIME_MS, "is for a time after the last reading")
    stated = rows.assign(**{str(q): values[rows.index] for q, values in other.quantiles.items()})
    leave_out(stated.duplicated(), "repeats another")
    _refuse_clashes(rows)

    horizon = horizon or int(rows["step"].max())
    windows = _sample(rows[["id", "moment"]].drop_duplicates(), most_windows)
    place = pd.MultiIndex.from_frame(windows).get_indexer(
        pd.MultiIndex.from_frame(rows[["id", "moment"]])
    )
    rows, place = rows[place >= 0], place[place >= 0]

    def laid_out(values: Floats) -> Floats:
        grid = np.full((len(windows), horizon), np.nan)
        grid[place, rows["step"] - 1] = values[rows.index]
        return grid

    return Rival(
        other.column,
        windows["id"].tolist(),
        windows["moment"].to_numpy(np.int64),
        laid_out(other.rows["point"].to_numpy()),
        {level: laid_out(values) for level, values in other.quantiles.items()},
        dict(+left_out),
    )


Records = dict[str, tuple[Ints, Floats]]


def _records(dataset: Dataset) -> Records:
    """Each series' times and values, with its sources joined and a counter as its rate."""
    parts: dict[str, list[tuple[Ints, Floats]]] = {}
    for one in dataset.series:
        values = one.values
        if one.counter:
            alone = np.zeros(len(values), np.int64)
            values = rates(alone, one.times, values, {}, step_ms=dataset.step * 1000)[0]
        if (known := ~np.isnan(values)).any():
            parts.setdefault(one.id, []).append((one.times[known], values[known]))
    if not parts:
        raise InvalidInput("--against: the counters have too few readings for a rate.")
    records = {}
    for name, pieces in parts.items():
        times, values = map(np.concatenate, zip(*pieces, strict=True))
        order = times.argsort(kind="stable")
        records[name] = times[order], values[order]
    return records


def _readings_at(records: Records, rows: pd.DataFrame, column: str) -> Floats:
    """[2, row]: the time and value of the reading that each row's time names, or NaN."""
    found = np.full((2, len(rows)), np.nan)
    for name, places in rows.groupby("id").indices.items():
        (times, values), wanted = records[name], rows[column].to_numpy()[places]
        # Never an earlier reading, which the forecaster would have seen more than.
        at = times.searchsorted(wanted).clip(max=len(times) - 1)
        same = (times[at] >= wanted) & (times[at] - wanted < SAME_TIME_MS)
        found[:, places[same]] = times[at[same]], values[at[same]]
    return found


def _last_seen(records: Records, rows: pd.DataFrame, step: int) -> Floats:
    """Each cutoff, or the reading before it where it falls inside a step, as Prophet's do."""
    cutoffs = rows["cutoff"].to_numpy()
    earlier = np.empty(len(rows))
    for name, places in rows.groupby("id").indices.items():
        times = records[name][0]
        earlier[places] = times[(times.searchsorted(cutoffs[places]) - 1).clip(0)]
    has_reading = ~np.isnan([_readings_at(records, rows, key)[0] for key in ("cutoff", "time")])
    is_on_grid = rows.assign(seen=has_reading[1]).groupby(["id", "cutoff"])["seen"].transform("any")
    is_inside = (earlier < cutoffs) & (cutoffs - earlier < 1000 * step)
    return np.where(is_inside & is_on_grid & ~has_reading[0], earlier, cutoffs)


def _steps(rows: pd.DataFrame, step: int) -> Ints:
    steps = ((rows["time"] - rows["cutoff"]) / (1000 * step)).to_numpy()
    whole = np.rint(steps)
    for faulty, fault in (
        (steps <= 0, "is not after its cutoff, which must be the time of the last reading seen"),
        (
            (np.abs(steps - whole) > SLACK) | (whole < 1),
            f"is not a whole number of {format_duration(step)} steps after its cutoff",
        ),
    ):
        if faulty.any():
            raise InvalidInput(f"--against: {_described(rows[faulty])} {fault}.")
    return whole.astype(np.int64)


def _check_actuals(records: Records, rows: pd.DataFrame) -> None:
    """A shifted clock or another unit would be charged to their forecaster as error."""
    ours, theirs = _readings_at(records, rows, "time")[1], rows["actual"].to_numpy()
    spreads = rows["id"].map({name: values.std() for name, (_, values) in records.items()})
    differs = np.abs(ours - theirs) > Y_TOLERANCE * spreads.to_numpy() + 1e-6 * np.abs(ours)
    if differs.sum() > MOST_Y_DIFFERING * np.count_nonzero(~np.isnan(ours + theirs)):
        first = differs.argmax()
        raise InvalidInput(
            f"--against: y differs from the readings in {differs.sum():,} rows. In "
            f"{_described(rows[differs])} it is {theirs[first]:g}, and the reading is "
            f"{ours[first]:g}. {AS_SEEN}"
        )


def _refuse_clashes(rows: pd.DataFrame) -> None:
    clashing = rows.duplicated(["id", "moment", "step"])
    if clashing.any():
        raise InvalidInput(
            f"--against: {_described(rows[clashing])} comes twice, with different values. "
            "Give one model's forecasts, with a unique_id for each series."
        )


def _described(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    time, cutoff = (rfc3339(int(row[key]) // 1000) for key in ("time", "cutoff"))
    return f"the row of {row['id'][:80]!r} with ds {time} and cutoff {cutoff}"


def _sample(windows: pd.DataFrame, most: int) -> pd.DataFrame:
    """Seeded, and blind to the values and to the file's order."""
    random = np.random.default_rng(0)
    moments = random.permutation(np.unique(windows["moment"]))[:MOST_MOMENTS]
    windows = windows[windows["moment"].isin(moments)].sort_values(["moment", "id"])
    return windows.iloc[np.sort(random.permutation(len(windows))[:most])]
