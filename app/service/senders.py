"""List and revoke a collection's credentials for senders that hold no key."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table

from app.errors import NotFound
from app.service.core import Service
from app.store import senders, tables
from app.timeline import rfc3339


@dataclass(frozen=True)
class Credentials:
    noun: str
    table: Table
    shown: tuple[str, ...]  # the columns that give nothing secret away

    def describe(self, row: senders.SenderRow) -> dict[str, Any]:
        shown = {column: getattr(row, column) for column in self.shown}
        return shown | {"created": rfc3339(int(row.created))}

    def every(self, service: Service, name: str) -> list[dict[str, Any]]:
        with service.reading(name) as (connection, collection):
            return list(map(self.describe, senders.every(connection, self.table, collection.id)))

    def revoke(self, service: Service, name: str, sender_id: str) -> None:
        with service.writing(name) as (connection, collection):
            if not senders.revoke(connection, self.table, collection.id, id=sender_id):
                raise NotFound(f"There is no {self.noun} {sender_id!r} in this collection.")


WEBHOOK_SECRETS = Credentials("webhook secret", tables.webhook_secrets, ("id",))
NIGHTSCOUT_TARGETS = Credentials(
    "Nightscout target", tables.nightscout_targets, ("id", "series", "timezone")
)
