"""Secrets for senders that hold no key. Each is shown once, when it is made."""

from typing import Annotated

from fastapi import Path, Response

from app.api import schemas
from app.api.access import guarded_router, needs
from app.api.bodies import NightscoutTargetBody, WebhookSecretBody
from app.api.parameters import CollectionName, TheService
from app.api.responses import Json
from app.service import nightscout, webhooks
from app.service.senders import NIGHTSCOUT_TARGETS, WEBHOOK_SECRETS

router = guarded_router(prefix="/v1/collections/{collection}", tag="Webhooks and Nightscout")

SenderId = Annotated[str, Path(pattern=r"^[0-9a-f]{12}$")]


@router.post("/webhook-secrets", status_code=201, response_model=schemas.NewWebhookSecret)
@needs("admin")
def post_webhook_secret(
    service: TheService, collection: CollectionName, body: WebhookSecretBody
) -> Response:
    """Let `readings` and `outcomes` take Standard Webhooks. To rotate, add one and delete one."""
    return Json(webhooks.add_secret(service, collection, body.secret), 201)


@router.get("/webhook-secrets", response_model=schemas.WebhookSecrets)
@needs("admin")
def list_webhook_secrets(service: TheService, collection: CollectionName) -> Response:
    return Json({"secrets": WEBHOOK_SECRETS.every(service, collection)})


@router.delete("/webhook-secrets/{secret_id}", status_code=204)
@needs("admin")
def delete_webhook_secret(
    service: TheService, collection: CollectionName, secret_id: SenderId
) -> None:
    WEBHOOK_SECRETS.revoke(service, collection, secret_id)


@router.post("/nightscout-targets", status_code=201, response_model=schemas.NewNightscoutTarget)
@needs("admin")
def post_nightscout_target(
    service: TheService, collection: CollectionName, body: NightscoutTargetBody
) -> Response:
    """Make a secret with which xDrip+, Juggluco or Loop uploads to one series."""
    made = nightscout.add_target(service, collection, body.series, timezone=body.timezone)
    return Json(made, 201)


@router.get("/nightscout-targets", response_model=schemas.NightscoutTargets)
@needs("admin")
def list_nightscout_targets(service: TheService, collection: CollectionName) -> Response:
    return Json({"targets": NIGHTSCOUT_TARGETS.every(service, collection)})


@router.delete("/nightscout-targets/{target_id}", status_code=204)
@needs("admin")
def delete_nightscout_target(
    service: TheService, collection: CollectionName, target_id: SenderId
) -> None:
    NIGHTSCOUT_TARGETS.revoke(service, collection, target_id)
