from typing import Any

from apps.accounts.actors import Actor
from apps.accounts.models import AuditEntry


def audit(actor: Actor, action: str, target: object, **detail: Any) -> None:
    """Record who did what. Call it in the transaction that does it."""
    if actor.key_id:
        detail["key_id"] = str(actor.key_id)
    AuditEntry.objects.create(
        organization_id=actor.organization_id,
        actor=actor.name,
        action=action,
        target=str(target),
        detail=detail,
    )
