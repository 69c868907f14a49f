"""What owners do to webhooks, from REST and the admin alike."""

import base64
import secrets
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from django.db import transaction

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.encryption import encrypt
from apps.core.addresses import PORTS, PrivateAddress, endpoint
from apps.core.batch import open_batch
from apps.core.problems import Problem, invalid
from apps.webhooks import deliver
from apps.webhooks.models import Delivery, Webhook

MAX_WEBHOOKS = 20


def check_url(url: str) -> None:
    """Each delivery checks the address again, so a name that does not resolve yet may pass."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in PORTS or not url.isprintable() or " " in url:
            raise ValueError("Give a URL that starts with https:// or http://, with no spaces.")
        if "@" in parts.netloc:
            raise ValueError("A URL may not hold a user or password. The signature says who is calling.")
        with suppress(socket.gaierror):
            deliver.guard().resolve(*endpoint(url))
    except PrivateAddress as error:
        raise invalid("url", str(error), code="private_address") from None
    except ValueError as error:
        raise invalid("url", str(error)) from None


def check_room(webhook: Webhook) -> None:
    if Webhook.objects.filter(organization_id=webhook.organization_id).count() >= MAX_WEBHOOKS:
        raise Problem(409, "too_many_webhooks", f"An organization may have {MAX_WEBHOOKS} webhooks.")


def new_secret(webhook: Webhook) -> str:
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook.encrypted_secret = encrypt(secret)
    return secret


@transaction.atomic
def rotate(actor: Actor, webhook: Webhook) -> str:
    secret = new_secret(webhook)
    webhook.save(update_fields=["encrypted_secret"])
    audit(actor, "webhook.rotated", webhook)
    return secret


def ping(actor: Actor, webhook: Webhook) -> Delivery:
    _require_enabled(webhook)
    with open_batch() as batch:
        audit(actor, "webhook.pinged", webhook)
        return deliver.add(batch, webhook, "ping", {"webhook_id": str(webhook.id)})


def redeliver(actor: Actor, delivery: Delivery) -> Delivery:
    """One that is still being tried is tried now."""
    _require_enabled(delivery.webhook)
    with open_batch() as batch:
        delivery = Delivery.objects.select_for_update().get(id=delivery.id)
        delivery.status, delivery.queued_at, delivery.tries = Delivery.Status.PENDING, batch.now, 0
        delivery.save()
        deliver.enqueue(batch, delivery)
        audit(actor, "webhook.redelivered", delivery.id)
    return delivery


def _require_enabled(webhook: Webhook) -> None:
    if not webhook.enabled:
        raise Problem(409, "webhook_disabled", "The webhook is disabled. Enable it first.")
