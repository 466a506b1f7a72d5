"""Upload targets for Nightscout apps. A target's secret writes to one series, and reads nothing."""

import hashlib
import secrets
from typing import Any

from sqlalchemy import Connection

from app.errors import Conflict, Unauthorized
from app.formats import glucose
from app.formats.nightscout import read_entries
from app.service import observe
from app.service.collection import Collection
from app.service.core import Service
from app.service.segments import Segment, check_id
from app.service.senders import NIGHTSCOUT_TARGETS
from app.store import blocklist, senders
from app.store.senders import SenderRow
from app.store.tables import nightscout_targets as table


def add_target(
    service: Service, name: str, series_name: str, *, timezone: str | None = None
) -> dict[str, Any]:
    check_id(series_name)
    # Hex, because it is typed into a phone and xDrip+ puts it in a URL.
    secret = secrets.token_hex(16)
    digest = _digest_of(hashlib.sha1(secret.encode()).hexdigest())
    with service.writing(name) as (connection, collection):
        _unit_of(collection)
        if blocklist.among(connection, name, [series_name]):
            raise Conflict(f"Series {series_name!r} was erased and blocked.")
        row = senders.add(
            connection, table, collection.id, digest=digest, series=series_name, timezone=timezone
        )
    return NIGHTSCOUT_TARGETS.describe(row) | {"secret": secret}


def find_target(service: Service, api_secret: str) -> SenderRow:
    with service.database.read() as connection:
        return _target(connection, _digest_of(api_secret))


def upload(service: Service, target: SenderRow, entries: list[Any]) -> observe.Receipt:
    found = read_entries(entries, target.series).series

    def as_segments(connection: Connection, collection: Collection) -> list[Segment]:
        # An erasure may have come since, and this upload must not bring the series back.
        _target(connection, target.digest)
        unit = _unit_of(collection)
        return [
            Segment(
                target.series,
                glucose.convert(each.values, glucose.MG_DL, unit),
                times=each.times,
                timezone=target.timezone,
                source=each.source,
            )
            for each in found
        ]

    return observe.observe(service, target.collection, as_segments, None)


def _digest_of(api_secret: str) -> str:
    """The header itself is the credential, so it is hashed once more."""
    return blocklist.digest_of(api_secret.lower())


def _target(connection: Connection, digest: str) -> SenderRow:
    if target := senders.nightscout_target(connection, digest):
        return target
    raise Unauthorized("The api-secret header must be the SHA-1, in hex, of a target's secret.")


def _unit_of(collection: Collection) -> str:
    if collection.spec.unit is None:
        raise Conflict("Nightscout uploads need a collection with the 'cgm' profile.")
    return collection.spec.unit
