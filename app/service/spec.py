"""A collection's settings, and what its profile fills in."""

import hashlib
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from app import limits
from app.arrays import Floats
from app.errors import InvalidInput
from app.formats.durations import parse_duration
from app.formats.glucose import MG_DL, factor

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as 'Europe/Berlin'") from None
    return name


Number = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False, ge=-limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE),
]
Whole = Annotated[int, Field(strict=True)]
Duration = Annotated[
    int, Field(strict=True, ge=1), BeforeValidator(_seconds, json_schema_input_type=int | str)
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

    @property
    def to_mg_dl(self) -> float:
        return factor(self.unit or MG_DL, MG_DL)

    def bounds_of(self, series_name: str | None, history: Floats) -> tuple[float, float]:
        lower, upper = self.bounds.pair if self.bounds else (-math.inf, math.inf)
        if self.profile == "cloud" and lower == -math.inf and upper > 0 and not (history < 0).any():
            lower = 0.0
        return lower, upper

    def thresholds_of(self, series_name: str | None) -> Thresholds:
        return self.thresholds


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
