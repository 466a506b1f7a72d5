"""What callers get. These describe answers in the OpenAPI page; routes do not build them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from app.service.spec import Serving, Spec


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str


class MemorySize(BaseModel):
    windows: int


class Collection(Spec):
    name: str
    created: str
    series: int
    serving: Serving = Field(description="What is in use. It trails the settings in a rebuild.")
    memory: MemorySize
    corrector: dict[str, Any] | None


class Collections(BaseModel):
    collections: list[Collection]


class Receipt(BaseModel):
    accepted: int = Field(description="Readings that had a value.")
    changed: int = Field(description="Slots that were filled or revised.")
    blocked: int = Field(description="Series passed over, because they were erased for good.")
    unknown: int = Field(description="Outcomes passed over, because their series is not there.")
    duplicate: bool = Field(description="The webhook delivery had been applied before.")


class Series(BaseModel):
    id: str
    first: str | None
    last: str | None
    timezone: str
    verdict: str
    guard: float = Field(description="The share of the correction that the series now gets.")


class SeriesPage(BaseModel):
    series: list[Series]
    next: str | None


class Readings(BaseModel):
    id: str
    timestamps: list[str]
    values: list[float]
    next: str | None = Field(description="The `start` of the next page.")


class Curves(BaseModel):
    point: list[float] = Field(description="The median.")
    quantiles: dict[str, list[float]]


class Threshold(BaseModel):
    value: float
    direction: Literal["below", "above"]
    at_step: list[float] = Field(description="The chance of being beyond the value at each step.")
    by_step: list[float] = Field(description="The chance of that at any time up to each step.")


class Regime(BaseModel):
    period: int | None = Field(description="In steps.")
    concentration: float | None
    verdict: str


class Evidence(BaseModel):
    neighbors: int
    kept: int
    gate: float | None
    reason: str


class Forecast(Curves):
    id: str | None
    forecast_id: str | None = Field(description="null if the forecast was not stored.")
    start: str
    step: int
    status: Literal["ok", "stale", "warming_up"]
    last_observed: str
    observed_fraction: float
    method: str
    corrected_steps: int = Field(description="Steps after these are the frozen forecast's.")
    frozen: Curves
    thresholds: list[Threshold]
    regime: Regime
    evidence: Evidence


class ForecastError(BaseModel):
    index: int
    id: str | None
    detail: str


class Forecasts(BaseModel):
    forecasts: list[Forecast]
    errors: list[ForecastError]


class Screen(Regime):
    coverage: float | None = Field(description="The context over the period.")
    adf_p: float | None
    oov: float | None
    explanation: str
    series: int


class Scores(BaseModel):
    forecasts: int
    served: dict[str, float | None]
    frozen: dict[str, float | None]
    persistence: dict[str, float | None]
    gain: dict[str, float | None] = Field(description="The share of frozen's loss that was saved.")
    methods: dict[str, int]
    crps_by_step: dict[str, list[float | None]]
    glucose: dict[str, Any] | None


class Exclusion(BaseModel):
    id: int
    series: str | None
    start: str
    end: str
    reason: str


class Exclusions(BaseModel):
    exclusions: list[Exclusion]


class WebhookSecret(BaseModel):
    id: str
    created: str


class NewWebhookSecret(WebhookSecret):
    secret: str = Field(description="It is not shown again.")


class WebhookSecrets(BaseModel):
    secrets: list[WebhookSecret]


class NightscoutTarget(BaseModel):
    id: str
    series: str
    timezone: str | None
    created: str


class NewNightscoutTarget(NightscoutTarget):
    secret: str = Field(description="It is not shown again.")


class NightscoutTargets(BaseModel):
    targets: list[NightscoutTarget]


class Job(BaseModel):
    id: str
    kind: str
    collection: str | None
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    options: dict[str, Any]
    error: str | None
    result: dict[str, Any] | None
    created: str
    started: str | None
    finished: str | None


class Jobs(BaseModel):
    jobs: list[Job]
