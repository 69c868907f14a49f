"""Removes from this machine what ended sandboxes left, and then the workspaces that were discarded."""

import logging
import time
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from apps.core.batch import wake
from apps.core.duties import duty
from apps.sandboxes.models import Sandbox, State, Workspace
from apps.sandboxes.providers import provider
from apps.sandboxes.providers.base import ProviderError

PASS_SECONDS = 20
PASS_ROWS = 200
log = logging.getLogger(__name__)


def _ended() -> QuerySet[Sandbox]:
    return Sandbox.objects.filter(machine=provider().machine, state=State.ENDED, cleared=False)


def _discarded() -> QuerySet[Workspace]:
    in_use = Sandbox.objects.filter(workspace_id=OuterRef("id"), cleared=False)
    return Workspace.objects.filter(~Exists(in_use), machine=provider().machine, discarded=True)


@duty("sweep", every=10, pending=lambda: _ended().exists() or _discarded().exists())
def sweep() -> None:
    Sandbox.objects.filter(id__in=_each(_ended(), provider().forget)).update(cleared=True)
    removed = _each(_discarded(), provider().remove)
    with transaction.atomic():
        Sandbox.objects.filter(workspace_id__in=removed).delete()
        Workspace.objects.filter(id__in=removed).delete()


def _each(rows: QuerySet[Any], do: Callable[[Any], None]) -> list[Any]:
    """The ids of the rows that were done. The order is random, so that one that always fails holds up no other."""
    done, deadline = [], time.monotonic() + PASS_SECONDS
    for row in rows.order_by("?")[:PASS_ROWS]:
        try:
            do(row)
            done.append(row.id)
        except ProviderError as error:
            log.warning("%r could not be removed, and will be tried again: %s", row, error)
        if time.monotonic() > deadline or len(done) == PASS_ROWS:
            wake("duty:sweep")
            break
    return done
