"""How a data set and the collection that it goes into settle each other's settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from app.errors import Conflict
from app.formats.dataset import Dataset
from app.formats.glucose import factor
from app.formats.options import Joining, ReadOptions
from app.timeline import DAY

USUAL_HORIZON = 64
TEST_SHARE = 0.1
# Below this, a shorter horizon hardly brings the first fit nearer.
LEAST_HORIZON = 12
# At shorter steps, live readings make up for a short file within days.
_SLOW_STEP = 3600


def options_for(
    options: ReadOptions, settings: Mapping[str, Any], name: str, horizon: int | None
) -> ReadOptions:
    """The options, with what an existing collection has already settled."""
    stated = {"step": options.step, "profile": options.profile, "horizon": horizon}
    for setting, value in stated.items():
        if value is not None and value != settings[setting]:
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


def settings_for(dataset: Dataset, options: ReadOptions, horizon: int | None) -> dict[str, Any]:
    """The settings of a collection that is created for the data set."""
    horizon = horizon or _horizon_for(dataset)
    stated = {"unit": dataset.unit, "timezone": options.timezone}
    settings = {"step": dataset.step, "profile": dataset.profile, "horizon": horizon}
    return settings | {name: value for name, value in stated.items() if value}


def horizon_within(tested_steps: int) -> int:
    """The usual horizon, or half of a test that is too short for it."""
    return max(tested_steps // 2, 1) if tested_steps < USUAL_HORIZON else USUAL_HORIZON


def _horizon_for(dataset: Dataset) -> int:
    """As a backtest of the longest series would choose, and far enough for alerts a day ahead."""
    if dataset.step < _SLOW_STEP:
        return USUAL_HORIZON
    steps = max(int(np.ptp(one.times)) for one in dataset.series) / (1000 * dataset.step)
    return max(horizon_within(round(TEST_SHARE * steps)), LEAST_HORIZON, DAY // dataset.step)


def zone_of_series(options: ReadOptions, collection_zone: str) -> str | None:
    """The series' own zone. That a file's times are in UTC says nothing of where it is from."""
    return None if options.timezone in ("UTC", collection_zone) else options.timezone


def scale_to(dataset: Dataset, unit: str | None) -> float:
    """The factor that brings the values into a collection's unit."""
    return factor(dataset.unit, unit) if dataset.unit and unit else 1.0
