"""The headers that each kind of caller sends."""

import hashlib
from datetime import UTC, datetime

from standardwebhooks import Webhook

from app.service.keys import create_key


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def keyed(service, *roles, collections=None):
    return bearer(create_key(service.database, "test", roles=roles, collections=collections).key)


def signed(body, delivery, *secrets, at=None):
    at = at or datetime.now(UTC)
    return {
        "content-type": "application/json",
        "webhook-id": delivery,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": " ".join(Webhook(each).sign(delivery, at, body) for each in secrets),
    }


def uploader(secret):
    return {"api-secret": hashlib.sha1(secret.encode()).hexdigest()}
