"""What `/metrics` shows. No label ever holds a series id or a value."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "aftercast_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=SECONDS,
            registry=registry,
        )
        self.stages = Histogram(
            "aftercast_stage_seconds",
            "Time that a batch spends in each stage.",
            ["stage"],
            buckets=SECONDS,
            registry=registry,
        )
        self.batches = Histogram(
            "aftercast_batch_windows",
            "Windows in one call of a backbone.",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        self.forecasts = Counter(
            "aftercast_forecasts",
            "Forecasts by the method asked for and the one applied, which gives gate acceptance.",
            ["asked", "applied"],
            registry=registry,
        )
        self.readings = Counter("aftercast_readings", "Readings accepted.", registry=registry)
        self.left_out = Counter(
            "aftercast_samples_left_out",
            "Remote-write samples that were not stored.",
            ["reason"],
            registry=registry,
        )
        self.memory = Gauge(
            "aftercast_memory_windows", "Windows in this process's memories.", registry=registry
        )
        self.jobs = Gauge("aftercast_jobs", "Jobs in each state.", ["status"], registry=registry)
