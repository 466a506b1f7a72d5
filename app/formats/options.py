"""What a user can say about a file, where recognition is not enough."""

import io
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app import limits
from app.formats.durations import parse_duration

Format = Literal[
    "long",
    "wide",
    "dexcom-clarity",
    "libreview",
    "nightscout",
    "dexcom-api",
    "prometheus",
    "cloudwatch",
]
Unit = Literal["mg/dL", "mmol/L"]
LONG_STEPS = "steps longer than a month, such as quarters and years, are not supported"


class ReadOptions(BaseModel):
    """Every field is optional: what is not given is recognised from the content."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Format | None = None
    step: Annotated[int, Field(gt=0, le=limits.MAX_STEP)] | None = None
    unit: Unit | None = None
    profile: Literal["cgm", "cloud", "generic"] | None = None
    timezone: str | None = None  # of times that state none; otherwise they are taken as UTC
    series: Annotated[str, Field(min_length=1)] | None = None  # the id, in place of the file's name
    time_column: str | None = None
    id_columns: tuple[str, ...] = ()
    value_columns: tuple[str, ...] = ()
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    skip_bad_rows: bool = False

    @field_validator("step", mode="before")
    @classmethod
    def _seconds(cls, step: Any) -> Any:
        seconds = parse_duration(step) if isinstance(step, str) else step
        if isinstance(seconds, int) and seconds > limits.MAX_STEP:
            raise ValueError(LONG_STEPS)
        return seconds

    @field_validator("unit", mode="before")
    @classmethod
    def _any_case(cls, unit: Any) -> Any:
        return {"mg/dl": "mg/dL", "mmol/l": "mmol/L"}.get(str(unit).lower(), unit)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding such as cp1252 or utf-16") from None
        return name


class Joining(ReadOptions):
    """For readings that join a collection, where the user has not said what kind they are."""

    collection_profile: str
