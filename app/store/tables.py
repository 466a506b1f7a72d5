"""The schema. Times are Unix seconds; `origin` and `*_slot` columns count a series' slots."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData()

# SQLite numbers rows, and clusters them by key, only when the key's type is exactly INTEGER.
Key = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def counter(name: str) -> Column[int]:
    return required(name, BigInteger, default=0)


def owner(name: str, table: str, *, nullable: bool = False) -> Column[int]:
    return Column(name, Key, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=nullable)


def unsettled_index(table: str) -> Index:
    only = text("NOT settled")
    return Index(f"{table}_unsettled", "collection_id", sqlite_where=only, postgresql_where=only)


collections = Table(
    "collections",
    metadata,
    Column("id", Key, primary_key=True),
    required("name", Text, unique=True),
    required("spec", Json),
    # The backbone, context and horizon in use. They trail `spec` while a memory is rebuilt.
    required("serving", Json),
    required("created", Double),
    # Every change takes the row's lock and the next version, so versions follow commit order.
    counter("version"),
    counter("memory_version"),
    counter("removals"),
    counter("erasures"),
    Column("erased_at", Double),
    Column("corrector_id", BigInteger),
    Column("calibration", Json),
    counter("slots_written"),
    counter("slots_backfilled"),
    counter("windows_admitted"),
    counter("windows_fitted"),
    required("written_at", Double, default=0),
    required("scheduled_at", Double, default=0),
    sqlite_autoincrement=True,
)

series = Table(
    "series",
    metadata,
    Column("id", Key, primary_key=True),
    owner("collection_id", "collections"),
    required("name", Text),
    required("nonce", BigInteger),
    required("phase", BigInteger),
    Column("timezone", Text),
    required("first_slot", BigInteger),
    required("last_slot", BigInteger),
    required("closed_slot", BigInteger),
    required("sources", Json),
    Column("last_counter", Json),
    Column("unfilled_slot", BigInteger),
    Column("filling_slot", BigInteger),
    required("written_at", Double),
    required("version", BigInteger),
    required("rounds_up", Boolean),
    Column("guard", Json),
    Column("screen", Json),
    UniqueConstraint("collection_id", "name"),
    sqlite_autoincrement=True,
)

reading_blocks = Table(
    "reading_blocks",
    metadata,
    # The series' id and the block's number in one integer: see `app.store.blocks`.
    Column("key", Key, primary_key=True, autoincrement=False),
    required("slots", LargeBinary),
    required("samples", LargeBinary),
)

forecasts = Table(
    "forecasts",
    metadata,
    Column("id", Key, primary_key=True),
    owner("collection_id", "collections"),
    owner("series_id", "series"),
    required("origin", BigInteger),
    required("digest", BigInteger),
    required("last_slot", BigInteger),
    required("ends", BigInteger),
    required("tracked", Boolean),
    required("settled", Boolean),
    Column("corrector_id", BigInteger),
    Column("frozen_loss", Double),
    Column("candidate_loss", Double),
    required("method", Text),
    Column("card", LargeBinary),
    required("facts", Json),
    required("frozen", LargeBinary),
    Column("served", LargeBinary),
    Column("candidate", LargeBinary),
    UniqueConstraint("series_id", "origin", "digest"),
    Index("forecasts_by_age", "collection_id", "tracked", "id"),
    unsettled_index("forecasts"),
)

windows = Table(
    "windows",
    metadata,
    Column("id", Key, primary_key=True),
    owner("collection_id", "collections"),
    owner("series_id", "series"),
    required("lineage", Text),
    required("origin", BigInteger),
    required("last_slot", BigInteger),
    required("ends", BigInteger),
    required("settled", Boolean),
    # Set, with the residual, once enough of the outcome is in: the window is then in memory.
    Column("version", BigInteger),
    Column("low", Double),
    Column("peak", Double),
    required("center", Double),
    required("deviation", Double),
    required("magnitude", Double),
    required("day_phase", Double),
    Column("residual", LargeBinary),
    required("shape", LargeBinary),
    required("frozen", LargeBinary),
    UniqueConstraint("series_id", "lineage", "origin"),
    Index("windows_changes", "collection_id", "lineage", "version"),
    unsettled_index("windows"),
    sqlite_autoincrement=True,
)

correctors = Table(
    "correctors",
    metadata,
    Column("id", Key, primary_key=True),
    owner("collection_id", "collections"),
    required("created", Double),
    required("erasures", BigInteger),
    required("newest_window", BigInteger),
    required("report", Json),
    sqlite_autoincrement=True,
)

corrector_files = Table(
    "corrector_files",
    metadata,
    owner("corrector_id", "correctors"),
    required("name", Text),
    required("data", LargeBinary),
    UniqueConstraint("corrector_id", "name"),
)

exclusions = Table(
    "exclusions",
    metadata,
    Column("id", Key, primary_key=True),
    owner("collection_id", "collections"),
    owner("series_id", "series", nullable=True),
    required("starts", BigInteger),
    required("ends", BigInteger),
    required("reason", Text),
    sqlite_autoincrement=True,
)

deliveries = Table(
    "deliveries",
    metadata,
    owner("collection_id", "collections"),
    required("digest", Text),
    required("received", Double, index=True),
    UniqueConstraint("collection_id", "digest"),
)

# What a schedule last published for each series.
outlooks = Table(
    "outlooks",
    metadata,
    Column(
        "series_id",
        Key,
        ForeignKey("series.id", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    required("origin", BigInteger),
    required("settings", BigInteger),
    required("fresh_until", BigInteger),
    required("published", Json),
    required("expected", LargeBinary),
)

# Types that remote write 1.0 declared, where a metric's name suggests the other.
metric_types = Table(
    "metric_types",
    metadata,
    owner("collection_id", "collections"),
    required("name", Text),
    required("counter", Boolean),
    UniqueConstraint("collection_id", "name"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    required("digest", Text, unique=True),
    required("name", Text),
    required("roles", Json),
    # By name, so that a key can create its collection. Null is all of them.
    Column("collections", Json),
    required("created", Double),
    Column("revoked", Double),
)

webhook_secrets = Table(
    "webhook_secrets",
    metadata,
    Column("id", Text, primary_key=True),
    owner("collection_id", "collections"),
    required("digest", Text),
    # A signature can be checked only with the secret itself.
    required("secret", Text),
    required("created", Double),
    UniqueConstraint("collection_id", "digest"),
)

nightscout_targets = Table(
    "nightscout_targets",
    metadata,
    Column("id", Text, primary_key=True),
    owner("collection_id", "collections"),
    required("digest", Text, unique=True),
    # By name, since the series begins with the first upload.
    required("series", Text),
    Column("timezone", Text),
    required("created", Double),
    Index("nightscout_targets_by_series", "collection_id", "series"),
)

# What is left to do until erased bytes are out of SQLite's files: see `app.store.scrubs`.
scrubs = Table(
    "scrubs",
    metadata,
    Column("id", Key, primary_key=True),
    Column("rewrite_at", Double),
    sqlite_autoincrement=True,
)

# It outlives its collection, so that one made anew under the same name refuses the ids too.
blocked_ids = Table("blocked_ids", metadata, Column("digest", Text, primary_key=True))

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    owner("collection_id", "collections", nullable=True),
    required("kind", Text),
    required("options", Json),
    required("status", Text, index=True),
    required("progress", Double, default=0),
    counter("attempts"),
    required("created", Double, index=True),
    Column("started", Double),
    Column("heartbeat", Double),
    Column("finished", Double),
    Column("error", Text),
    Column("result", Json),
)
