"""Another forecaster's past forecasts, in the table that Nixtla's `cross_validation` returns."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from app import limits
from app.arrays import Floats
from app.errors import InvalidInput
from app.formats.files import blaming, tables_in
from app.formats.numbers import decimal_mark, is_number, parse_numbers
from app.formats.options import ReadOptions
from app.formats.rows import tidy
from app.formats.table import Batch, Table, as_text, words
from app.formats.times import TimeParser, is_day_first

OPTION = "--against-column"
KEYS = {"unique id": "id", "cutoff": "cutoff", "ds": "time", "y": "actual"}
_ROW_NUMBERS = re.compile(r"|index|unnamed \d+|index level \d+")
# Columns that stand beside forecasts, and are none.
_BESIDE = re.compile(
    r"h|horizon|step|lead|fold|window|actuals?|truth|y true|observed|(.* )?(lower|upper)"
    r"|(.* )?(error|residual|mae|mse|rmse|s?mape|mase)"
)
_POINT = re.compile(r"mean|median|point|forecast|pred|y ?hat")
_QUANTILE = re.compile(
    r"(?:(?P<model>.+)[-_ ])??"
    r"(?:(?P<side>lo|hi)[-_ ](?P<band>\d\d?(\.\d+)?)"
    # A bare share after a model's name, as in SES_0.5, is more often the model's own setting.
    r"|(?:ql?[-_]?|^)(?P<share>0\.\d+)|[qp][-_]?(?P<percent>\d\d?))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class OtherForecasts:
    column: str  # of the point forecast
    # A row for each step of each forecast: `id` (empty if the file has none), `cutoff` and `time`
    # (Unix milliseconds), `actual` and `point`. NaN stands for an empty cell.
    rows: pd.DataFrame
    quantiles: dict[float, Floats]  # by level, a value for each row
    on_wall_clock: bool  # some times state no zone


def read_other_forecasts(path: Path, options: ReadOptions, column: str | None) -> OtherForecasts:
    with blaming(str(path)):
        tables = tables_in(lambda: path.open("rb"), options.model_copy(update={"sheet": None}))
        table = next((t for t in tables if "cutoff" in map(words, t.names)), tables[0])
        keys = _keys(table)
        point, quantiles = _forecast_columns(table, set(keys.values()), column)
        return _read(table, keys | {"point": point}, quantiles, options)


def _keys(table: Table) -> dict[str, int]:
    names = [words(name) for name in table.names]
    for name in KEYS:
        if names.count(name) > 1:
            raise InvalidInput(f"has more than one column {name!r}")
    if missing := [name for name in ("cutoff", "ds") if name not in names]:
        raise InvalidInput(
            f"has no column {missing[0]!r} among {table.listed(range(len(names)))}; it needs "
            "unique_id, cutoff (the last reading seen), ds (the time forecast) and the forecast"
        )
    if not table.head:
        raise InvalidInput("has a header and no rows")
    return {key: names.index(name) for name, key in KEYS.items() if name in names}


def _forecast_columns(
    table: Table, taken: set[int], wanted: str | None
) -> tuple[int, dict[float, int]]:
    """The point column, and its model's quantile columns by level."""
    free = [
        place
        for place, name in enumerate(table.names)
        if place not in taken and not _ROW_NUMBERS.fullmatch(words(name))
    ]
    spelled = {place: m for place in free if (m := _QUANTILE.fullmatch(table.names[place]))}
    points = [i for i in free if i not in spelled and any(map(is_number, table.sample(i)))]
    points = [i for i in points if not _BESIDE.fullmatch(words(table.names[i]))]
    if not any(_POINT.search(words(table.names[i])) for i in points):
        medians = [i for i, match in spelled.items() if _level(match) == 0.5]
        points += [i for i in medians if not (points and spelled[i]["model"])]
    if wanted:
        points = [table.find(wanted, OPTION)]
        if points[0] in taken:
            raise InvalidInput(f"{OPTION} {wanted!r} is not a column of forecasts")
    if len(points) != 1:
        found = "more than one column of point forecasts" if points else "no point forecast"
        among = f" among {table.listed(points or free)}" if free else ""
        raise InvalidInput(f"has {found}{among}: name one with {OPTION}")
    [point] = points
    own = spelled.get(point)
    model = words((own["model"] or "") if own else table.names[point]).removesuffix(" median")
    quantiles = {
        _level(match): place
        for place, match in spelled.items()
        if words(match["model"] or "") in ("", model)
    }
    # Aftercast's own quantiles reach no further, so the two could not be compared out there.
    return point, {q: quantiles[q] for q in sorted(quantiles) if 0.01 <= q <= 0.99}


def _level(match: re.Match[str]) -> float:
    if match["side"]:
        half = float(match["band"]) / 200
        return round(0.5 + half if match["side"].lower() == "hi" else 0.5 - half, 6)
    return float(match["share"]) if match["share"] else int(match["percent"]) / 100


def _read(
    table: Table, keys: dict[str, int], quantiles: dict[float, int], options: ReadOptions
) -> OtherForecasts:
    times = {key: keys[key] for key in ("cutoff", "time")}
    numbers: dict[str, int] = {key: keys[key] for key in ("actual", "point") if key in keys}
    numbers |= {str(level): place for level, place in quantiles.items()}

    number_texts = table.texts(numbers.values(), Batch.numbers)
    time_texts = table.texts(times.values(), Batch.cells)
    mark = table.decimal or options.decimal
    decimal = cache(lambda: mark or decimal_mark(number_texts, table.separator))
    stated = options.day_first
    parser = TimeParser(cache(lambda: is_day_first(time_texts) if stated is None else stated))
    pieces, on_wall_clock = [], False
    for batch in table.batches():
        piece: dict[str, object] = {"id": "", "actual": np.nan}
        if "id" in keys:
            ids = as_text(batch.columns[keys["id"]]).dictionary_encode()
            names = np.array([tidy(name) for name in ids.dictionary.to_pylist()], object)
            piece["id"] = names[ids.indices.to_numpy()]
        for key, place in (times | numbers).items():
            cells = batch.columns[place]
            if key in times:
                parsed = parser.parse(cells)
                wall = ~parsed.zoned & ~np.isnan(parsed.ms)
                on_wall_clock |= bool(wall.any())
                values, bad = parsed.ms.copy(), parsed.unreadable
                values[wall] = _in_zone(values[wall], options.timezone or "UTC")
            else:
                values, bad = parse_numbers(batch.numbers(place), decimal)
                values[~(np.abs(values) <= limits.MAX_MAGNITUDE)] = np.nan
            if bad.any() and not options.skip_bad_rows:
                row = int(bad.argmax())
                raise InvalidInput(
                    f"row {batch.first_row + row}: {str(cells[row])[:40]!r} is not "
                    f"{'a time' if key in times else 'a number'}; correct it, or pass "
                    "--skip-bad-rows to leave such rows out"
                )
            piece[key] = values
        pieces.append(pd.DataFrame(piece).dropna(how="all", subset=[*times, *numbers]))
    rows = pd.concat(pieces, ignore_index=True)
    by_level = {level: rows.pop(str(level)).to_numpy() for level in quantiles}
    filled = {level: values for level, values in by_level.items() if not np.isnan(values).all()}
    return OtherForecasts(table.names[keys["point"]], rows, filled, on_wall_clock)


def _in_zone(wall: Floats, zone: str) -> Floats:
    """NaN in the hour that repeats: rows go back to each cutoff, so their order settles nothing."""
    stamps = pd.DatetimeIndex(wall.astype(np.int64).astype("datetime64[ms]"))
    placed = stamps.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").as_unit("ms")
    return np.where(placed.isna(), np.nan, placed.asi8)
