"""Everything that the network sees, measured from the frozen median in each query's own unit."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.correction.blend import kernels
from app.correction.blend.calendars import Calendar, calendars_of
from app.correction.blend.long_gaps import without_long_gaps
from app.correction.blend.record import RECORD_EXPERTS, read_record
from app.correction.quantiles import LEVELS, MEDIAN
from app.correction.windows import Queries
from app.timeline import DAY

EXPERTS = ("frozen", *RECORD_EXPERTS)
FEWEST_VALUES = 8
# No value counts as farther away than this many units, so half precision holds every difference.
FARTHEST = 1e4

# The scores of an expert without a hindcast: the errors that the frozen band implies, no offsets.
UNSCORED = np.array([0.8, 0.8, 0.8, 0, 0], np.float32)
FROZEN_ROWS = [LEVELS.index(level) for level in kernels.SAMPLE_LEVELS]
DAY_HARMONICS = np.array([1, 2, 3, 4])[:, None]
SHAPE_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])


@dataclass(frozen=True)
class Evidence:
    samples: Floats  # [query, EXPERTS, SAMPLE_LEVELS, step]: each expert's quantiles
    hindcasts: Floats  # [query, EXPERTS, HINDCAST_SCORES]
    frozen: Floats  # [query, LEVELS, step]
    clock: Floats  # [query, feature, step]
    window: Floats  # [query, feature]
    unit: Floats  # [query]: float64
    blur: Floats  # [query]: by how much the record's swings have made the unit too coarse
    reach: Floats  # [query]: the record's mean distance from its newest value
    slots: Ints  # [query]: the record's length
    usable: Bools  # [query]: the record varies and is long enough


def gather(queries: Queries) -> Evidence:
    count, frame = len(queries), queries.frame
    spread = (queries.frozen[:, -3] - queries.frozen[:, 2]).mean(axis=1) / 2.56
    calendars = calendars_of(queries)
    records, anchor, unit, usable = normalize(queries, calendars, spread)
    median = (queries.frozen[:, MEDIAN] - anchor[:, None]) / unit[:, None]
    median = median.clip(-FARTHEST, FARTHEST).astype(np.float32)
    frozen = (queries.frozen - queries.frozen[:, MEDIAN, None]) / unit[:, None, None]
    frozen = frozen.clip(-FARTHEST, FARTHEST).astype(np.float32)
    deviation = np.minimum(queries.descriptors.deviation / unit, FARTHEST)

    samples = np.empty((count, len(EXPERTS), len(FROZEN_ROWS), frame.horizon), np.float32)
    hindcasts = np.tile(UNSCORED, (count, len(EXPERTS), 1))
    latest = np.empty((count, len(SHAPE_LAGS)), np.float32)
    traits = np.empty((count, len(kernels.TRAIT_SPANS), kernels.TRAITS), np.float32)
    reach = np.empty(count, np.float32)
    for row, (record, calendar) in enumerate(zip(records, calendars, strict=True)):
        filled = read_record(
            record, unit[row], frame, calendar, samples[row, 1:], hindcasts[row, 1:]
        )
        kernels.describe(filled, traits[row])
        # An outlier or another level from before the context says nothing of today's bands.
        distances = np.abs(filled)
        reach[row] = min(distances.mean(), distances[-frame.context :].mean())
        latest[row] = filled.take(len(filled) - 1 - SHAPE_LAGS, mode="clip")
    samples[:, 0] = frozen[:, FROZEN_ROWS]
    samples[:, 1:] -= median[:, None, None]
    # An expert with nothing to say repeats the backbone.
    np.copyto(samples, samples[:, :1].copy(), where=np.isnan(samples))

    slots = np.array([len(record) for record in records], np.int64)
    length = np.log(slots / frame.context)
    shape = np.tile(np.log([frame.step / 300, frame.horizon / 64]) / 2, (count, 1))
    window = np.column_stack([latest, deviation, length, shape, *traits.swapaxes(0, 1)])
    clock, window = read_clock(queries), window.astype(np.float32)
    blur = np.maximum(unit - spread, 0)
    return Evidence(samples, hindcasts, frozen, clock, window, unit, blur, reach, slots, usable)


def normalize(
    queries: Queries, calendars: list[Calendar], spread: Floats
) -> tuple[list[Floats], Floats, Floats, Bools]:
    """Each record less its newest value, and its unit: the frozen forecast's mean spread."""
    anchor, unit = np.zeros(len(queries)), np.ones(len(queries))
    usable = np.zeros(len(queries), bool)
    records = []
    for row, calendar in enumerate(calendars):
        history = without_long_gaps(queries.histories[row], queries.frame.step, calendar)
        values = history[~np.isnan(history)]
        if len(values) >= FEWEST_VALUES and (swing := values.max() - values.min()) > 0:
            anchor[row], unit[row] = values[-1], max(spread[row], swing / FARTHEST)
            usable[row] = True
            records.append(history - anchor[row])
        else:
            records.append(np.zeros(FEWEST_VALUES))
    return records, anchor, unit, usable


def read_clock(queries: Queries) -> Floats:
    """How far ahead each step is, and its local time of day."""
    frame = queries.frame
    steps = np.arange(frame.horizon)
    days = (queries.local_origins[:, None] + steps * frame.step) / DAY
    angles = (2 * np.pi * (days % 1)[:, None] * DAY_HARMONICS).astype(np.float32)
    clock = np.empty((len(queries), 3 + 2 * len(DAY_HARMONICS), frame.horizon), np.float32)
    clock[:, 0] = 2 * steps / frame.horizon - 1
    clock[:, 1] = np.log((steps + 1) / frame.horizon) + 1
    clock[:, 2] = 3 / (steps + 1)
    clock[:, 3::2], clock[:, 4::2] = np.sin(angles), np.cos(angles)
    return clock
