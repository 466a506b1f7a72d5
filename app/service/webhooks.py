"""A collection's webhook secrets, and the Standard Webhooks signatures that are made with them."""

import base64
import contextlib
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

from app.errors import Conflict, InvalidInput, NotFound, TooLarge, Unauthorized
from app.service.core import Service
from app.service.senders import WEBHOOK_SECRETS
from app.store import senders
from app.store.blocklist import digest_of
from app.store.tables import webhook_secrets as table

PREFIX = "whsec_"
SECRET_BYTES = range(24, 65)  # as the standard has it
# Each is tried in turn on a body that anyone may have sent.
MAX_SECRETS = 8

# One message for every cause, so that a stranger cannot learn which collections exist.
REFUSAL = (
    "The webhook's signature is not valid. It needs webhook-id, a webhook-timestamp within "
    "5 minutes of now, and a webhook-signature made with one of this collection's secrets."
)


def add_secret(service: Service, name: str, secret: str | None = None) -> dict[str, Any]:
    """Accept the sender's own secret, or make one. The others stay valid, for rotation."""
    secret = _spelled(secrets.token_bytes(32) if secret is None else _decoded(secret))
    with service.writing(name) as (connection, collection):
        known = senders.every(connection, table, collection.id)
        if any(row.secret == secret for row in known):
            raise Conflict("The collection already has that secret.")
        if len(known) >= MAX_SECRETS:
            raise TooLarge(f"The collection is at its limit of {MAX_SECRETS} webhook secrets.")
        # Not of the secret, which may be deleted and then added again.
        digest = digest_of(secrets.token_hex())
        row = senders.add(connection, table, collection.id, secret=secret, digest=digest)
    return WEBHOOK_SECRETS.describe(row) | {"secret": secret}


def secrets_of(service: Service, name: str) -> list[str]:
    with contextlib.suppress(NotFound), service.reading(name) as (connection, collection):
        if rows := senders.every(connection, table, collection.id):
            return [row.secret for row in reversed(rows)]
    raise Unauthorized(REFUSAL)


def verify(candidates: Sequence[str], headers: Mapping[str, str], body: bytes) -> None:
    for secret in candidates:
        with contextlib.suppress(WebhookVerificationError, ValueError):
            Webhook(secret).verify(body, dict(headers), json_parse=False)
            return
    raise Unauthorized(REFUSAL)


def _decoded(secret: str) -> bytes:
    text = secret.removeprefix(PREFIX)
    with contextlib.suppress(ValueError):
        raw = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        if len(raw) in SECRET_BYTES:
            return raw
    raise InvalidInput(f"secret: it must be {PREFIX} and then 24 to 64 bytes in base64.")


def _spelled(raw: bytes) -> str:
    return PREFIX + base64.b64encode(raw).decode()
