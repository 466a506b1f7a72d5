"""What the operator sets, through `AFTERCAST_*` environment variables."""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from app.errors import InvalidInput


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sqlite_url(path: Path) -> str:
    """Quoted, since SQLAlchemy would end the path at a `?` and decode a `%20`."""
    return f"sqlite:///{quote(str(path))}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="AFTERCAST_", env_ignore_empty=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("aftercast"))
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("aftercast"))
    database_url: str | None = Field(default=None, repr=False)
    redis_url: str | None = Field(default=None, repr=False)

    host: str = "127.0.0.1"
    # A key with every right, for a service that nobody can run `aftercast keys` beside.
    admin_key: str | None = Field(
        default=None, min_length=32, pattern=r"^[!-~]+$", repr=False, exclude=True
    )

    backbone: str = "amazon/chronos-bolt-small"
    other_backbones: list[str] = [
        "amazon/chronos-bolt-tiny",
        "amazon/chronos-bolt-mini",
        "amazon/chronos-bolt-small",
        "amazon/chronos-bolt-base",
        "amazon/chronos-2",
        "google/timesfm-2.5-200m-pytorch",
    ]
    precision: Literal["auto", "float32"] = "auto"
    threads: PositiveInt = Field(default_factory=lambda: min(usable_cores(), 8))

    datasets: dict[str, Path] = {}

    max_body_bytes: PositiveInt = 64 * 2**20
    max_live_series: PositiveInt = 100_000
    max_queued_series: PositiveInt = 2048
    history_cache_bytes: PositiveInt = 2**30

    @property
    def sql_url(self) -> str:
        return self.database_url or sqlite_url(self.data_dir / "aftercast.db")

    @property
    def allowed_backbones(self) -> list[str]:
        return list(dict.fromkeys([self.backbone, *self.other_backbones]))

    def check_backbone(self, name: str) -> None:
        if name not in self.allowed_backbones:
            allowed = ", ".join(self.allowed_backbones)
            raise InvalidInput(f"backbone {name!r} is not one of those allowed: {allowed}.")


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"AFTERCAST_{str(fault['loc'][0]).upper()}: {fault['msg']}") from None
    except SettingsError as error:
        raise InvalidInput(f"A setting that is a list or a table must be JSON: {error}") from None
