"""What every format is read into."""

from dataclasses import dataclass

from app.arrays import Floats, Ints


@dataclass(frozen=True)
class SeriesReadings:
    """One series' readings from one source. An id appears once for each of its sources."""

    id: str
    times: Ints  # Unix milliseconds, sorted
    values: Floats  # finite float64
    source: str | None = None
    counter: bool = False  # the values are a counter's running total, not yet a rate


@dataclass(frozen=True)
class Dataset:
    format: str
    step: int  # seconds
    unit: str | None  # "mg/dL", "mmol/L" or None; the values are in it, unconverted
    profile: str  # "cgm", "cloud" or "generic"
    series: list[SeriesReadings]  # an id's sources are in order, the newest last
    skipped: dict[str, int]  # reason -> rows left out
    notes: tuple[str, ...] = ()  # what else the user should know about how it was read
