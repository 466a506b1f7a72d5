"""A collection's settings, and what its profile fills in."""

import hashlib
import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    ValidationError,
    model_validator,
)

from app import limits
from app.arrays import Floats
from app.errors import InvalidInput
from app.formats.durations import parse_duration
from app.formats.glucose import MG_DL, factor
from app.formats.labels import NAME, labels_of

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
NO_NUL = r"^[^\x00]*$"  # PostgreSQL's text cannot hold one
MAX_RULES, MAX_MATCHERS, MAX_PATTERN, MAX_LEADS = 64, 8, 200, 8
USUAL_LEADS = (900, 3600, 4 * 3600, 24 * 3600)
USUAL_ANOMALY_LEAD = 1800
REMEMBERED_SERIES = 200_000


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name!r} is not an IANA time zone, such as 'Europe/Berlin'") from None
    return name


Number = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False, ge=-limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE),
]
Whole = Annotated[int, Field(strict=True)]
Duration = Annotated[
    int,
    Field(strict=True, ge=1, le=2**40),
    BeforeValidator(_seconds, json_schema_input_type=int | str),
]
Timezone = Annotated[str, Field(max_length=64), AfterValidator(_known_zone)]
Levels = Annotated[tuple[Number, ...], Field(max_length=limits.MAX_THRESHOLDS)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Bounds(Strict):
    """What a series can be. Forecasts stay within it; readings are kept as they came."""

    lower: Number | None = None
    upper: Number | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("lower must be below upper")
        return self

    @property
    def pair(self) -> tuple[float, float]:
        lower = -math.inf if self.lower is None else self.lower
        return lower, math.inf if self.upper is None else self.upper


class Thresholds(Strict):
    below: Levels = ()
    above: Levels = ()


def _both_ways(value: Any) -> Any:
    return {"below": value, "above": value} if isinstance(value, list) else value


AnyThresholds = Annotated[
    Thresholds, BeforeValidator(_both_ways, json_schema_input_type=Thresholds | Levels)
]

Pattern = Annotated[str, Field(max_length=MAX_PATTERN, pattern=NO_NUL)]


class Sensitivity(Strict):
    """Which departures from the forecast count. Any other scores 0."""

    direction: Literal["both", "above", "below"] = "both"
    min_deviation: Number = Field(default=0.0, ge=0, description="In the series' unit.")
    min_share: Number = Field(default=0.1, ge=0, description="Of the forecast's median.")


class Anomaly(Sensitivity):
    lead: Duration | None = Field(
        default=None, description="How much earlier the forecast was made."
    )


class Schedule(Strict):
    """Forecast every live series, and publish the result for Prometheus to scrape."""

    every: Duration | None = Field(default=None, description="Left out, at every step.")
    leads: tuple[Duration, ...] | None = Field(default=None, min_length=1, max_length=MAX_LEADS)
    band: Number = Field(
        default=0.8, gt=0, le=0.98, description="The share that the band should cover."
    )


class Traits(Strict):
    kind: Literal["gauge", "counter", "ignored"] | None = None
    bounds: Bounds | None = None
    thresholds: AnyThresholds | None = None
    anomaly: Sensitivity | None = None


class Rule(Traits):
    """Settings for the series whose labels match."""

    # Globs, not regular expressions, so that no pattern can take more than linear passes.
    match: dict[Pattern, Pattern] = Field(
        max_length=MAX_MATCHERS, description="Label to pattern, with `*`, `?` and `[…]`."
    )


NO_TRAITS = Traits()


class Rules(RootModel[Annotated[tuple[Rule, ...], Field(max_length=MAX_RULES)]], frozen=True):
    """Each setting comes from the first matching rule that states it."""

    @cached_property
    def _by_series(self) -> dict[str, Traits]:
        return {}

    def traits_of(self, series_name: str | None) -> Traits:
        if series_name is None or not self.root:
            return NO_TRAITS
        known = self._by_series
        if (traits := known.get(series_name)) is None:
            if len(known) >= REMEMBERED_SERIES:
                known.clear()
            traits = known[series_name] = self._matched(series_name)
        return traits

    def _matched(self, series_name: str) -> Traits:
        labels = labels_of(series_name) or {NAME: series_name}
        rules = [
            rule
            for rule in self.root
            if all(fnmatchcase(labels.get(name, ""), glob) for name, glob in rule.match.items())
        ]
        if len(rules) <= 1:
            return rules[0] if rules else NO_TRAITS
        stated = {name: value for rule in rules[::-1] for name, value in rule if value is not None}
        return Traits(**{name: stated.get(name) for name in Traits.model_fields})


GLUCOSE_DEFAULTS: dict[str, dict[str, Any]] = {
    "mg/dL": {
        "bounds": {"lower": 39, "upper": 501},
        "thresholds": {"below": [54, 70], "above": [180, 250]},
    },
    "mmol/L": {
        "bounds": {"lower": 2.1, "upper": 27.9},
        "thresholds": {"below": [3.0, 3.9], "above": [10.0, 13.9]},
    },
}


class Spec(Strict):
    """A collection's settings. What is left out takes its default."""

    step: Duration = Field(description="Seconds a slot, or text such as `5m`.")
    profile: Literal["generic", "cgm", "cloud"] = "generic"
    backbone: str | None = Field(None, max_length=1024, description="One that the operator allows.")
    context: Whole = Field(512, ge=2, le=limits.MAX_CONTEXT)
    horizon: Whole = Field(64, ge=1, le=limits.MAX_HORIZON)
    timezone: Timezone = "UTC"
    aggregate: Literal["mean", "max", "min", "last"] = "mean"
    unit: Literal["mg/dL", "mmol/L"] | None = Field(None, description="For the `cgm` profile.")
    bounds: Bounds | None = None
    thresholds: AnyThresholds = Thresholds()
    rules: Rules = Field(default_factory=lambda: Rules(()))
    anomaly: Anomaly = Anomaly()
    schedule: Schedule | None = None
    memory_cap: Whole = Field(50_000, ge=1, le=10_000_000, description="Windows.")
    forecast_cap: Whole = Field(20_000, ge=1, le=10_000_000, description="Scored forecasts kept.")
    retention: Duration | None = Field(None, description="Readings older than this are erased.")
    gate_from: str | None = Field(
        None, pattern=NAME_PATTERN, description="A collection whose RACE gate to use unchanged."
    )

    @model_validator(mode="before")
    @classmethod
    def _glucose_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("profile") != "cgm":
            return given
        unit = given.get("unit") or "mg/dL"
        stated = {name: value for name, value in given.items() if value is not None}
        return given | GLUCOSE_DEFAULTS.get(str(unit), {}) | {"unit": unit} | stated

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.step > limits.MAX_STEP:
            raise ValueError(f"step is over the limit of {limits.MAX_STEP} seconds")
        if self.unit and self.profile != "cgm":
            raise ValueError("unit is only for the 'cgm' profile")
        return self

    @model_validator(mode="after")
    def _in_whole_steps(self) -> Self:
        schedule = self.schedule or Schedule()
        if (schedule.every or 0) % self.step:
            raise ValueError(f"schedule.every must be a multiple of the step, {self.step} seconds")
        leads = [("schedule.leads", lead) for lead in schedule.leads or ()]
        for field, lead in [*leads, ("anomaly.lead", self.anomaly.lead)]:
            if lead and not self._reaches(lead):
                raise ValueError(
                    f"{field} must be a multiple of the step, {self.step} seconds, and within the "
                    f"horizon, {self.horizon * self.step} seconds; {lead} seconds is not"
                )
        return self

    def _reaches(self, lead: int) -> bool:
        return not lead % self.step and lead <= self.horizon * self.step

    @property
    def leads(self) -> list[int]:
        """Seconds ahead, of the steps that a schedule publishes."""
        stated = self.schedule and self.schedule.leads
        usual = [lead for lead in USUAL_LEADS if self._reaches(lead)]
        return sorted(set(stated or usual or [self.horizon * self.step]))

    @property
    def anomaly_steps(self) -> int:
        """A reading is scored against this step, from 1, of an earlier forecast."""
        return min(max((self.anomaly.lead or USUAL_ANOMALY_LEAD) // self.step, 1), self.horizon)

    @property
    def to_mg_dl(self) -> float:
        return factor(self.unit or MG_DL, MG_DL)

    def bounds_of(self, series_name: str | None, history: Floats) -> tuple[float, float]:
        bounds = self.rules.traits_of(series_name).bounds or self.bounds
        lower, upper = bounds.pair if bounds else (-math.inf, math.inf)
        if self.profile == "cloud" and lower == -math.inf and upper > 0 and not (history < 0).any():
            lower = 0.0
        return lower, upper

    def thresholds_of(self, series_name: str | None) -> Thresholds:
        return self.rules.traits_of(series_name).thresholds or self.thresholds

    def sensitivity_of(self, series_name: str) -> Sensitivity:
        return self.rules.traits_of(series_name).anomaly or self.anomaly

    def is_counter(self, series_name: str, *, otherwise: bool) -> bool:
        kind = self.rules.traits_of(series_name).kind
        return otherwise if kind is None else kind == "counter"

    @property
    def stated_thresholds(self) -> list[Thresholds]:
        """The collection's own, and those of its rules."""
        return [self.thresholds, *(rule.thresholds for rule in self.rules.root if rule.thresholds)]

    @property
    def most_thresholds(self) -> int:
        """Of any one series."""
        return max(len(each.below) + len(each.above) for each in self.stated_thresholds)


def parse_spec(settings: dict[str, Any]) -> Spec:
    try:
        return Spec.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise InvalidInput(": ".join([*map(str, fault["loc"]), cause])) from None


@dataclass(frozen=True)
class Serving:
    """What a memory was built with. It trails the settings while the memory is rebuilt."""

    backbone: str
    identity: str
    context: int
    horizon: int

    @property
    def lineage(self) -> str:
        described = f"{self.identity} {self.context} {self.horizon}"
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def matches(self, spec: Spec) -> bool:
        wanted = spec.backbone, spec.context, spec.horizon
        return (self.backbone, self.context, self.horizon) == wanted
