"""What is asked for, and the windows that it resolves to."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import Connection

from app import limits
from app.arrays import Floats
from app.correction.quantiles import within_bounds
from app.correction.windows import ANONYMOUS, Queries, stack_contexts
from app.errors import AftercastError, InvalidInput, NotFound, TooLarge
from app.service.collection import Collection
from app.service.core import Service
from app.service.draft import Draft
from app.service.plausible import check_thresholds, check_unit, plausible, range_in_words
from app.service.segments import Segment, check_id, check_series_count
from app.service.spec import Thresholds
from app.store.series import Series

CLOCK_SKEW_SECONDS = 60


@dataclass(frozen=True)
class Anonymous:
    """A window that belongs to no series and ends now."""

    values: Floats


# A bare id asks for the slot after the series' newest reading.
Query = str | Segment | Anonymous


@dataclass(frozen=True)
class ForecastRequest:
    queries: Sequence[Query]
    horizon: int | None = None
    quantiles: Sequence[float] = (0.1, 0.5, 0.9)
    method: str = "auto"
    thresholds: Thresholds | None = None
    store: bool = True

    @property
    def segments(self) -> list[Segment]:
        return [query for query in self.queries if isinstance(query, Segment)]

    @property
    def names(self) -> list[str]:
        return [query for query in self.queries if isinstance(query, str)]

    def check(self, collection: Collection) -> None:
        check_series_count(len(self.queries))
        if own := self.thresholds:
            check_thresholds(own, collection.spec)
        thresholds = len(own.below) + len(own.above) if own else collection.spec.most_thresholds
        rows = 2 * (len(self.quantiles) + 1 + thresholds)
        numbers = len(self.queries) * (self.horizon or collection.frame.horizon) * rows
        if numbers > limits.MAX_FORECAST_NUMBERS:
            raise TooLarge(
                f"The answer would hold over {limits.MAX_FORECAST_NUMBERS} numbers. "
                "Ask for fewer series, steps or quantiles."
            )
        steps = max(self.horizon or 0, collection.frame.horizon)
        if len(self.queries) * (steps - 64) > limits.MAX_LONG_STEPS:
            raise TooLarge(
                f"At a horizon of {steps} a request may hold at most "
                f"{limits.MAX_LONG_STEPS // (steps - 64)} series."
            )
        for index, query in enumerate(self.queries):
            if isinstance(query, str):
                check_id(query)
            elif isinstance(query, Anonymous):
                check_unit(query.values, collection.spec, f"series[{index}]")


@dataclass(frozen=True)
class Target:
    """One window to forecast."""

    series: Series | None
    origin: int  # a slot
    start: int  # the origin in Unix seconds
    history: Floats
    is_overtaken: bool = False  # the series has readings past the origin

    @property
    def name(self) -> str | None:
        return self.series.name if self.series else None


def resolve(
    service: Service,
    connection: Connection,
    collection: Collection,
    draft: Draft,
    query: Query,
    *,
    end: int | None,
) -> Target | AftercastError:
    """`end` is the slot after a segment's last."""
    frame = collection.frame
    if isinstance(query, Anonymous):
        origin = int(time.time()) // frame.step + 1
        history = plausible(query.values[-frame.lookback :], collection.spec)
        target = Target(None, origin, origin * frame.step, history)
    else:
        name = query if isinstance(query, str) else query.id
        series = draft.series(name)
        if name in draft.blocked:
            return NotFound(f"Series {name!r} was erased, and its id is blocked.")
        if series is None and isinstance(query, str):
            return NotFound(f"Series {name!r} is not in this collection.")
        if series is None or series.is_empty:
            return InvalidInput(f"Series {name!r} has no observed value.")
        history_before = partial(service.histories.before, connection, collection, draft, name)
        present = _next_slot(collection, series, history_before)
        origin = present if end is None or _ends_in_stray(query, frame.step) else end
        start, history = collection.time_of(series, origin), history_before(origin)
        target = Target(series, origin, start, history, is_overtaken=origin < present)
    if np.isnan(target.history[-frame.context :]).all():
        subject = f"Series {target.series.name!r}" if target.series else "The window"
        detail = f"{subject} has no observed value in its last {frame.context} steps."
        if collection.exclusions and target.series:
            detail += " Excluded ranges count as gaps."
        if collection.spec.unit:
            detail += f" Only values {range_in_words(collection.spec)} count as glucose."
        return InvalidInput(detail)
    return target


def _next_slot(
    collection: Collection, series: Series, history_before: Callable[[int], Floats]
) -> int:
    """The slot after the newest reading, passing over strays that are dated ahead of the clock."""
    ahead = collection.slot_at(series, time.time() + CLOCK_SKEW_SECONDS) + 2
    if series.first_slot < ahead < series.last_slot:
        history = history_before(ahead + 1)
        if np.isnan(history[-1]) and len(observed := np.flatnonzero(~np.isnan(history))):
            return ahead + 2 - len(history) + int(observed[-1])
    return series.last_slot + 1


def _ends_in_stray(query: Query, step: int) -> bool:
    """Whether a request brings the present reading, and also one that is dated far ahead.

    Without the present one its clock may have jumped, and the reading ahead is the true newest.
    """
    if not isinstance(query, Segment) or query.times is None:
        return False
    ahead = query.times[~np.isnan(query.values)] / 1000 - time.time()
    is_present = (ahead > -step) & (ahead <= CLOCK_SKEW_SECONDS)
    return bool(is_present.any() and ahead.max() > CLOCK_SKEW_SECONDS + 2 * step)


def run_backbone(
    service: Service, collection: Collection, targets: Sequence[Target], horizon: int
) -> Floats:
    """Frozen quantiles [target, LEVELS, horizon], not yet bounded."""
    contexts = stack_contexts([target.history for target in targets], collection.frame.context)
    service.metrics.batches.observe(len(targets))
    with service.metrics.stages.labels("backbone").time():
        return service.backbone(collection.serving.backbone).forecast(contexts, horizon)


def as_queries(collection: Collection, targets: Sequence[Target], frozen: Floats) -> Queries:
    """Pair targets with their frozen quantiles, which are cut to the collection's horizon."""
    spec, frame = collection.spec, collection.frame
    bounds = np.array([spec.bounds_of(t.name, t.history) for t in targets]).reshape(-1, 2)
    return Queries(
        frame,
        series=np.array([(t.series and t.series.id) or ANONYMOUS for t in targets], np.int64),
        origins=np.array([t.start for t in targets], np.int64),
        timezones=[collection.timezone_of(t.series) for t in targets],
        histories=[t.history for t in targets],
        frozen=within_bounds(frozen[:, :, : frame.horizon], bounds),
        bounds=bounds,
    )
