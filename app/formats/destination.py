"""How a data set and the collection that it goes into settle each other's settings."""

from collections.abc import Mapping
from typing import Any

from app.errors import Conflict
from app.formats.dataset import Dataset
from app.formats.glucose import factor
from app.formats.options import Joining, ReadOptions


def options_for(options: ReadOptions, settings: Mapping[str, Any], name: str) -> ReadOptions:
    """The options, with what an existing collection has already settled."""
    for setting in ("step", "profile"):
        if getattr(options, setting) not in (None, settings[setting]):
            raise Conflict(
                f"The collection {name} has {setting} {settings[setting]}: "
                f"leave out --{setting}, or import into another."
            )
    settled = {"step": settings["step"]}
    if settings["profile"] == "cgm":
        settled["profile"] = "cgm"
    if options.timezone is None and settings["timezone"] != "UTC":
        settled["timezone"] = settings["timezone"]
    if options.profile or (options.unit and settings["profile"] == "cgm"):
        return options.model_copy(update=settled)
    return Joining(**options.model_dump() | settled, collection_profile=settings["profile"])


def settings_for(dataset: Dataset, options: ReadOptions) -> dict[str, Any]:
    """The settings of a collection that is created for the data set."""
    stated = {"unit": dataset.unit, "timezone": options.timezone}
    settings = {"step": dataset.step, "profile": dataset.profile}
    return settings | {name: value for name, value in stated.items() if value}


def zone_of_series(options: ReadOptions, collection_zone: str) -> str | None:
    """The series' own zone. That a file's times are in UTC says nothing of where it is from."""
    return None if options.timezone in ("UTC", collection_zone) else options.timezone


def scale_to(dataset: Dataset, unit: str | None) -> float:
    """The factor that brings the values into a collection's unit."""
    return factor(dataset.unit, unit) if dataset.unit and unit else 1.0
