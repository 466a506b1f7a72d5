"""Windows drawn from sets of series, in parts that are split by where their futures lie."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.arrays import Floats, Ints
from app.backbones.base import Backbone
from app.correction.quantiles import MEDIAN, crps
from app.correction.scoring import observed_mean
from app.correction.windows import Frame, Queries, stack_contexts
from app.errors import InvalidInput
from app.memory.eviction import fair_shares
from app.memory.memory import Records
from workers.studies.sets import Series
from workers.training.examples import Examples, Split
from workers.training.unstored import as_records

CONTEXT, HORIZON = 512, 64
SEED = 0
METRICS = ("mse", "mae", "crps")
# The share of a series in which each part's futures lie. A pool's series are used whole.
SPANS = {"fit": (0, 70), "select": (70, 80), "calibrate": (80, 90), "test": (90, 100)}
SPANS["pool"] = (0, 100)
CHUNK = 512


def draw(series: Sequence[Series], owners: Sequence[int], part: str, count: int) -> Ints:
    """(series, slot) pairs, shared fairly among the owners' subsets and then among their series."""
    random = np.random.default_rng([SEED, list(SPANS).index(part)])
    subsets: dict[str, dict[int, Ints]] = {}
    for owner in random.permutation(owners).tolist():
        subsets.setdefault(series[owner].subset, {})[owner] = _origins(series[owner].values, part)
    sizes = [np.array(list(map(len, slots.values()))) for slots in subsets.values()]
    budgets = fair_shares(np.array(list(map(sum, sizes))), count)
    pairs = [
        (owner, slot)
        for slots, size, budget in zip(subsets.values(), sizes, budgets, strict=True)
        for owner, share in zip(slots, fair_shares(size, budget), strict=True)
        for slot in random.choice(slots[owner], share, replace=False)
    ]
    if not pairs:
        raise InvalidInput(f"no series is long enough for a {part} window")
    return np.array(sorted(pairs))


def _origins(values: Floats, part: str) -> Ints:
    """Those with a reading just before, and with half of the context and the future observed."""
    first, end = (len(values) * share // 100 for share in SPANS[part])
    slots = np.arange(max(first, CONTEXT), end - HORIZON + 1)
    seen = np.r_[0, np.cumsum(~np.isnan(values))]
    past, future = seen[slots] - seen[slots - CONTEXT], seen[slots + HORIZON] - seen[slots]
    return slots[(2 * past >= CONTEXT) & (2 * future >= HORIZON) & ~np.isnan(values[slots - 1])]


@dataclass(frozen=True, eq=False)
class Windows:
    series: Sequence[Series]
    drawn: dict[str, Ints]  # by part

    @cached_property
    def owners(self) -> Ints:
        return np.concatenate(list(self.drawn.values()))[:, 0]

    @cached_property
    def slots(self) -> Ints:
        return np.concatenate(list(self.drawn.values()))[:, 1]

    @cached_property
    def parts(self) -> dict[str, Ints]:
        """The rows of each part."""
        ends = np.cumsum(list(map(len, self.drawn.values())))
        return dict(zip(self.drawn, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    def of_series(self, field: str) -> np.ndarray:
        """A field of each window's series."""
        return np.array([getattr(one, field) for one in self.series])[self.owners]

    @cached_property
    def steps(self) -> Ints:
        return self.of_series("step")

    @cached_property
    def origins(self) -> Ints:
        return self.of_series("start") + self.slots * self.steps

    @cached_property
    def ends(self) -> Ints:
        return self.origins + HORIZON * self.steps

    @cached_property
    def truth(self) -> Floats:
        places = zip(self.owners, self.slots, strict=True)
        return np.stack([self.series[owner].values[at : at + HORIZON] for owner, at in places])

    def histories(self, rows: Ints, length: int) -> list[Floats]:
        places = zip(self.owners[rows], self.slots[rows], strict=True)
        return [self.series[owner].values[max(at - length, 0) : at] for owner, at in places]

    def contexts(self, rows: Ints, length: int = CONTEXT) -> Floats:
        return stack_contexts(self.histories(rows, length), length)

    def forecast(self, backbone: Backbone, rows: Ints, context: int = CONTEXT) -> Floats:
        parts = [self.contexts(chunk, context) for chunk in chunks(rows)]
        return np.concatenate([backbone.forecast(contexts, HORIZON) for contexts in parts])

    def examples(self, rows: Ints, frozen: Floats) -> Examples:
        """`frozen` has a row for every window. The frame has the first row's step."""
        frame = Frame(int(self.steps[rows[0]]), CONTEXT, HORIZON)
        queries = Queries(
            frame,
            self.owners[rows],
            self.origins[rows],
            ["UTC"] * len(rows),
            self.histories(rows, frame.lookback),
            frozen[rows],
            np.tile([-np.inf, np.inf], (len(rows), 1)),
        )
        return Examples(queries, self.truth[rows])

    def records(self, rows: Ints, frozen: Floats) -> Records:
        """Their ids are their rows."""
        # The series may have several steps, and a frame has one.
        return replace(as_records(self.examples(rows, frozen), rows), ends=self.ends[rows])

    def development(self, step: int) -> tuple[Ints, Split]:
        """The rows at one step that come before the test, split as the service's trainers ask."""
        parts = [self.parts[name] for name in ("fit", "select", "calibrate")]
        parts = [rows[self.steps[rows] == step] for rows in parts]
        rows = np.concatenate(parts)
        fit, select, calibrate = (np.searchsorted(rows, part) for part in parts)
        return rows, Split(fit, select[:0], select, calibrate)


def chunks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, -(-len(rows) // CHUNK))


def losses(quantiles: Floats, truth: Floats) -> dict[str, Floats]:
    """Each window's METRICS, over its observed steps."""
    error = quantiles[:, MEDIAN] - truth
    by_step = (error**2, np.abs(error), crps(quantiles, truth))
    return dict(zip(METRICS, map(observed_mean, by_step), strict=True))
