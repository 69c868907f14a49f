"""Sends deliveries, signed as Standard Webhooks says, at least once and in no set order."""

import asyncio
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.accounts.encryption import decrypt
from apps.core import outbox
from apps.core.addresses import Guard, PrivateAddress
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.duties import duty
from apps.core.models import OutboxRow
from apps.core.text import clip, storable
from apps.webhooks.models import Delivery, Webhook

MAX_TRIES = 12
MAX_WAIT_SECONDS = 6 * 3600
GIVE_UP = timedelta(days=3)  # Bounds the backlog of a receiver too slow to get through its tries.
HISTORY = timedelta(days=30)
LOG_ENTRIES = 30
ANSWER_BYTES = 500


@dataclass(frozen=True)
class Result:
    status: int | None
    detail: str
    final: bool = False
    retry_after: int = 0


def guard() -> Guard:
    return Guard(settings.WEBHOOK_PRIVATE_HOSTS, "USEAGENT_WEBHOOK_PRIVATE_HOSTS")


def add(batch: Batch, webhook: Webhook, event: str, data: dict[str, Any]) -> Delivery:
    body = msgspec.json.encode({"type": event, "timestamp": batch.now, "data": data}).decode()
    owned = {"organization_id": webhook.organization_id, "webhook": webhook}
    delivery = Delivery(event=event, body=body, thread_id=data.get("thread_id"), queued_at=batch.now, **owned)
    batch.insert(delivery)
    enqueue(batch, delivery)
    return delivery


def enqueue(batch: Batch, delivery: Delivery) -> None:
    """A redelivery changes `queued_at`, and so retires any earlier row."""
    payload = {"delivery_id": str(delivery.id), "queued_at": delivery.queued_at.isoformat()}
    lane = str(delivery.webhook_id)
    outbox.enqueue(batch, "webhooks.deliver", payload, organization_id=delivery.organization_id, lane=lane)


# One organization's 20 webhooks can hold 80 of these threads, and a thread holds no database connection.
@outbox.remote("webhooks.deliver", threads=256, width=4)
def deliver(row: OutboxRow) -> None:
    owed = Delivery.objects.filter(id=row.payload["delivery_id"], queued_at=row.payload["queued_at"], status="pending")
    if not (delivery := outbox.ask(owed.select_related("webhook").first)):
        return
    crash_point("webhook.before_send")
    began = time.monotonic()
    result = _try(delivery)
    crash_point("webhook.after_send")
    wait = outbox.ask(_record, delivery, result, time.monotonic() - began)
    crash_point("webhook.after_record")
    if wait:
        raise outbox.Later(wait, f"{result.status or 'No answer'}: {result.detail}")


def _try(delivery: Delivery) -> Result:
    # Imported here, since only the cluster needs them and they would slow every boot.
    import aiohttp

    if not delivery.webhook.enabled:
        return Result(None, "The webhook is disabled.", final=True)
    if timezone.now() - delivery.queued_at > GIVE_UP:
        return Result(None, f"It was not delivered within {GIVE_UP.days} days.", final=True)
    try:
        # The limit is on the whole exchange: a receiver that drips its answer resets no timer.
        return asyncio.run(asyncio.wait_for(_post(delivery), settings.WEBHOOK_TIMEOUT_SECONDS))
    except PrivateAddress as error:
        return Result(None, str(error), final=True)
    except TimeoutError:
        return Result(None, f"No answer within {settings.WEBHOOK_TIMEOUT_SECONDS:g} s.")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return Result(None, str(error) or type(error).__name__)


async def _post(delivery: Delivery) -> Result:
    from standardwebhooks import Webhook as Signer

    from apps.core.guarded_aiohttp import session

    webhook, now = delivery.webhook, timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "UseAgent",
        "webhook-id": str(delivery.id),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signer(decrypt(webhook.encrypted_secret)).sign(str(delivery.id), now, delivery.body),
    }
    async with (
        await session(guard(), webhook.url, auto_decompress=False, skip_auto_headers=["Accept-Encoding"]) as http,
        http.post(webhook.url, data=delivery.body.encode(), headers=headers, allow_redirects=False) as response,
    ):
        if response.status < 400:
            return Result(response.status, "" if response.status < 300 else "Redirects are not followed.")
        said = (await response.content.read(ANSWER_BYTES)).decode(errors="replace")
        asked = response.headers.get("Retry-After", "")
        return Result(response.status, said, response.status == 410, int(asked[:9]) if asked.isdecimal() else 0)


@transaction.atomic
def _record(tried: Delivery, result: Result, seconds: float) -> int | None:
    """How many seconds until the next try, if there is one."""
    if result.status == 410:  # The receiver's way to ask for no more.
        Webhook.objects.filter(id=tried.webhook_id, url=tried.webhook.url).update(enabled=False)
    if not (delivery := Delivery.objects.select_for_update().defer("body").filter(id=tried.id).first()):
        return None
    detail = clip(storable(result.detail), ANSWER_BYTES)
    entry = {"at": timezone.now(), "status": result.status, "seconds": round(seconds, 3), "detail": detail}
    delivery.log = [*delivery.log, msgspec.to_builtins(entry)][-LOG_ENTRIES:]
    if current := delivery.queued_at == tried.queued_at:
        delivery.tries += 1
        if result.status and 200 <= result.status < 300:
            delivery.status = Delivery.Status.DELIVERED
        elif result.final or delivery.tries >= MAX_TRIES:
            delivery.status = Delivery.Status.FAILED
    delivery.save(update_fields=["log", "tries", "status"])
    if current and delivery.status == Delivery.Status.PENDING:
        return min(max(3 ** (delivery.tries - 1), result.retry_after), MAX_WAIT_SECONDS)
    return None


@duty("webhooks.history", every=3600)
def forget_old_deliveries() -> None:
    Delivery.objects.filter(queued_at__lt=timezone.now() - HISTORY).delete()
