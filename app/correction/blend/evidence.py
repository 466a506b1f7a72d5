"""Everything that the network sees, measured from the frozen median in each query's own unit."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from app.arrays import Bools, Floats, Ints
from app.correction.blend import kernels
from app.correction.blend.record import RECORD_EXPERTS, read_records
from app.correction.quantiles import LEVELS, MEDIAN
from app.correction.windows import Library, Queries
from app.timeline import DAY

EXPERTS = ("frozen", "neighbors", *RECORD_EXPERTS)
KEY, NEIGHBORS = "recent", 32
FEWEST_VALUES = 8
# No value counts as farther away than this many units, so half precision holds every difference.
FARTHEST = 1e4

FROZEN_ROWS = [LEVELS.index(level) for level in kernels.SAMPLE_LEVELS]
DAY_HARMONICS = np.array([1, 2, 3, 4])[:, None]
SHAPE_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])


@dataclass(frozen=True)
class Evidence:
    centers: Floats  # [query, EXPERTS, step]: each expert's median
    gaps: Floats  # [query, 4, EXPERTS, step]: between each expert's quantiles
    frozen_gaps: Floats  # [query, LEVELS - 1, step]
    paths: Floats  # [query, path, step]: corrections that the network may add a share of
    clock: Floats  # [query, feature, step]
    offsets: Floats  # [query, 3, EXPERTS]: how far the record has lately been above each expert
    errors: Floats  # [query, 3, EXPERTS]: each expert's errors in hindcast
    window: Floats  # [query, feature]
    unit: Floats  # [query]: float64
    usable: Bools  # [query]: the record varies and is long enough
    neighbors: Ints  # [query]


def gather(queries: Queries, library: Library) -> Evidence:
    count, horizon = len(queries), queries.frame.horizon
    records, anchor, unit, usable = normalize(queries)
    frozen = (queries.frozen - anchor[:, None, None]) / unit[:, None, None]
    frozen = frozen.clip(-FARTHEST, FARTHEST).astype(np.float32)
    median = frozen[:, MEDIAN, None]
    record = read_records(records, queries.frame)
    deviation = np.minimum(queries.descriptors.deviation / unit, FARTHEST)

    samples = np.empty((count, len(EXPERTS), kernels.SAMPLE_STATISTICS, horizon), np.float32)
    samples[:, 0, :-1] = frozen[:, FROZEN_ROWS] - median
    samples[:, 0, -1] = frozen[:, 1:-1].mean(axis=1) - median[:, 0]
    found = library.search(queries, key=KEY, k=NEIGHBORS)
    residuals = (found.residual * deviation[:, None, None]).clip(-FARTHEST, FARTHEST)
    for row, sample in enumerate(residuals.astype(np.float32)):
        kernels.summarize(sample[: found.count[row]], samples[row, 1])
    samples[:, 2:] = record.samples - median[:, None]
    # An expert with nothing to say repeats the backbone.
    samples = np.where(np.isnan(samples), samples[:, :1], samples).swapaxes(1, 2)
    centers, means = samples[:, 2], samples[:, 5]

    whole = means + median
    paths = [means - centers, whole - whole @ smoother(horizon)]
    paths += [record.paths[:, :2] - median, record.paths[:, 2:], -median]

    hindcasts = np.zeros((count, kernels.HINDCAST_SCORES, len(EXPERTS)), np.float32)
    hindcasts[:, :, 2:] = record.hindcasts.swapaxes(1, 2)
    errors = np.where(hindcasts[:, 6:] > 0, hindcasts[:, 3:6], np.float32(0.8))

    nearest = np.where(found.count > 0, found.distance[:, 0], 0)
    length = np.array([len(values) for values in records]) / queries.frame.context
    extras = [deviation, nearest, found.count / NEIGHBORS, np.log(length)]
    window = [record.latest[:, SHAPE_LAGS], centers.mean(axis=2), hindcasts[:, 6, 2:], *extras]
    return Evidence(
        centers=centers,
        gaps=samples[:, 1:5] - samples[:, :4],
        frozen_gaps=frozen[:, 1:] - frozen[:, :-1],
        paths=np.concatenate(paths, axis=1),
        clock=read_clock(queries),
        offsets=hindcasts[:, :3],
        errors=errors,
        window=np.column_stack(window).astype(np.float32),
        unit=unit,
        usable=usable,
        neighbors=found.count,
    )


def normalize(queries: Queries) -> tuple[list[Floats], Floats, Floats, Bools]:
    """Each record less its newest value, in units of the frozen forecast's mean spread."""
    spread = (queries.frozen[:, -3] - queries.frozen[:, 2]).mean(axis=1) / 2.56
    anchor, unit = np.zeros(len(queries)), np.ones(len(queries))
    usable = np.zeros(len(queries), bool)
    records = []
    for row, history in enumerate(queries.histories):
        values = history[~np.isnan(history)]
        if len(values) >= FEWEST_VALUES and (swing := values.max() - values.min()) > 0:
            anchor[row], unit[row] = values[-1], max(spread[row], swing / FARTHEST)
            usable[row] = True
            records.append(((history - anchor[row]) / unit[row]).astype(np.float32))
        else:
            records.append(np.zeros(FEWEST_VALUES, np.float32))
    return records, anchor, unit, usable


@cache
def smoother(horizon: int) -> Floats:
    """The matrix that averages each step with its neighbours."""
    steps = np.arange(horizon)
    weights = np.exp(-0.5 * ((steps[:, None] - steps) / 3) ** 2)
    weights[weights < 1e-4] = 0
    return (weights / weights.sum(axis=0)).astype(np.float32)


def read_clock(queries: Queries) -> Floats:
    """How far ahead each step is, and its local time of day."""
    frame = queries.frame
    steps = np.arange(frame.horizon)
    days = ((queries.origins + queries.utc_offsets)[:, None] + steps * frame.step) / DAY
    angles = (2 * np.pi * (days % 1)[:, None] * DAY_HARMONICS).astype(np.float32)
    clock = np.empty((len(queries), 3 + 2 * len(DAY_HARMONICS), frame.horizon), np.float32)
    clock[:, 0] = 2 * steps / frame.horizon - 1
    clock[:, 1] = np.log((steps + 1) / frame.horizon) + 1
    clock[:, 2] = 3 / (steps + 1)
    clock[:, 3::2], clock[:, 4::2] = np.sin(angles), np.cos(angles)
    return clock
