"""API keys: making and revoking them, and this process's copy of what each may do."""

import contextlib
import math
import re
import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from app.errors import Forbidden, InvalidInput, NotFound, Unavailable
from app.service.spec import NAME_PATTERN
from app.store import blocklist, keys
from app.store.blocklist import digest_of
from app.store.database import Database

Role = Literal["ingest", "forecast", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)

REFRESH_SECONDS = 1.0
# No request is judged by an older copy, so this is how long a revoked key can still work.
REVOCATION_SECONDS = 3.0


@dataclass(frozen=True)
class Grant:
    """What a caller may do."""

    roles: frozenset[Role]
    collections: tuple[str, ...] | None  # None is all of them, and the service itself

    def reaches(self, collection: str | None) -> bool:
        return self.collections is None or collection in self.collections

    def require_role(self, *roles: Role, purpose: str = "This") -> None:
        if "admin" not in self.roles and self.roles.isdisjoint(roles):
            raise Forbidden(f"{purpose} needs a key with the {' or '.join(roles)} role.")

    def require_reach(self, collection: str | None) -> None:
        if not self.reaches(collection):
            wanted = "all collections" if collection is None else f"collection {collection!r}"
            raise Forbidden(f"This needs a key for {wanted}.")


EVERYTHING = Grant(frozenset(["admin"]), None)


class NewKey(NamedTuple):
    id: str
    key: str


def create_key(
    database: Database, name: str, *, roles: Sequence[str], collections: Sequence[str] | None
) -> NewKey:
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise InvalidInput("A key's name is 1 to 100 printable characters.")
    if not roles or not set(roles) <= set(ROLES):
        raise InvalidInput(f"A key's roles are among {', '.join(ROLES)}.")
    for collection in collections or ():
        if not re.fullmatch(NAME_PATTERN, collection):
            raise InvalidInput(f"{collection!r} cannot be a collection's name.")
    key_id = secrets.token_hex(6)
    key = f"ak_{key_id}_{secrets.token_hex(32)}"
    row = {
        "id": key_id,
        "digest": digest_of(key),
        "name": name,
        "roles": sorted(set(roles)),
        "collections": None if collections is None else sorted(set(collections)),
        "created": time.time(),
    }
    with database.write() as connection:
        keys.add(connection, [row])
    return NewKey(key_id, key)


def list_keys(database: Database) -> Sequence[keys.KeyRow]:
    with database.read() as connection:
        return keys.every(connection)


def revoke_key(database: Database, key_id: str) -> None:
    with database.write() as connection:
        if (digest := keys.revoke(connection, key_id)) is None:
            raise NotFound("No valid key has that id. `aftercast keys list` shows the ids.")
        blocklist.add(connection, [digest])


class Keyring:
    """A copy of the keys, so that checking one takes no query."""

    def __init__(self, database: Database, admin_key: str | None) -> None:
        self._database = database
        self._given = {digest_of(admin_key): EVERYTHING} if admin_key else {}
        self._grants = self._given
        self._read_at = -math.inf
        self._lock = threading.Lock()
        # A revoked key counts, or revoking the last one would open the service.
        self.is_in_use = True

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._read_at > REVOCATION_SECONDS

    def grant_of(self, key: str) -> Grant | None:
        return self._grants.get(digest_of(key))

    def look_up(self, key: str) -> Grant | None:
        """Ask the store, for a key that may be newer than the copy."""
        with self._database.read() as connection:
            is_valid = keys.is_valid(connection, digest_of(key))
        if is_valid:
            self.refresh()
        return self.grant_of(key)

    def refresh(self) -> None:
        began = time.monotonic()
        rows = list_keys(self._database)
        grants = {
            row.digest: Grant(
                frozenset(row.roles), None if row.collections is None else tuple(row.collections)
            )
            for row in rows
            if row.revoked is None
        }
        with self._lock:
            if began >= self._read_at:
                self._grants, self.is_in_use = grants | self._given, bool(rows or self._given)
                self._read_at = began

    def keep_fresh(self, stop: threading.Event) -> None:
        while not stop.wait(REFRESH_SECONDS):
            with contextlib.suppress(Unavailable):
                self.refresh()
