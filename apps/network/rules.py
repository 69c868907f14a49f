"""An organization's allow-list, and how keepers come to know it.

A prompt carries no rules, so a run that never uses the network costs no query. A keeper asks at a turn's first
connection. A run that has lasted a while is told without asking, so that it has them if the backend goes away.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import Role
from apps.core.addresses import is_public, split_host
from apps.core.batch import Batch, open_batch
from apps.core.problems import Problem, invalid
from apps.events.snapshot import find_thread
from apps.network.models import AllowedHost
from apps.runs.models import Run, Status
from apps.sandboxes import gateway
from apps.sandboxes.grants import grant
from apps.sandboxes.instructions import prompt_part, tell
from apps.sandboxes.keeper.host_rules import read_rule
from apps.sandboxes.models import GatewayCall

MAX_RULES = 1000
FULL = f"An allow-list has at most {MAX_RULES:,} entries."
TELL_AFTER = timedelta(seconds=1)

grant(AllowedHost, "SELECT")


def in_force(thread_id: UUID) -> Q:
    return Q(thread=None) | Q(thread_id=thread_id)


def clean(text: str) -> str:
    try:
        rule = read_rule(text)
    except ValueError as error:
        raise invalid("host", f"{error} Give one host, such as example.com or *.example.com.") from None
    with suppress(ValueError):
        host = split_host(rule)[0]
        if host == "localhost" or not is_public(host):
            fix = "Only an operator can allow it, by adding its host:port to USEAGENT_SANDBOX_PRIVATE_HOSTS."
            raise invalid("host", f"{host} is not a public address. {fix}", code="private_host")
    return rule


def allow(actor: Actor, host: str, thread_id: UUID | None = None) -> tuple[AllowedHost, bool]:
    """Members allow one host for one thread. All else needs an owner. Returns the rule, and whether it is new."""
    host = clean(host)
    actor.require(Role.MEMBER if thread_id and "*" not in host else Role.OWNER)
    if thread_id:
        find_thread(actor.organization_id, thread_id)
    place = {"organization_id": actor.organization_id, "thread_id": thread_id}
    with open_batch() as batch:
        rule, created = AllowedHost.objects.get_or_create(host=host, **place, defaults={"creator": actor.name})
        if created:
            if AllowedHost.objects.filter(**place).count() > MAX_RULES:
                raise Problem(400, "too_many_hosts", FULL)
            _changed(batch, actor, "host.allowed", rule)
    return rule, created


def remove(actor: Actor, rule: AllowedHost) -> None:
    actor.require(Role.MEMBER if rule.thread_id else Role.OWNER)
    with open_batch() as batch:
        _changed(batch, actor, "host.removed", rule)
        rule.delete()


def _changed(batch: Batch, actor: Actor, action: str, rule: AllowedHost) -> None:
    audit(actor, action, rule, thread_id=rule.thread_id and str(rule.thread_id))
    running = Run.objects.filter(organization_id=rule.organization_id, status=Status.RUNNING)
    affected = running.filter(thread_id=rule.thread_id) if rule.thread_id else running
    for sandbox_id in affected.values_list("sandbox_id", flat=True):
        batch.wake(f"sandbox:{sandbox_id}")


def _rules(run: Run) -> list[str]:
    rows = AllowedHost.objects.filter(in_force(run.thread_id), organization_id=run.organization_id)
    return list(rows.values_list("host", flat=True))


@prompt_part
def turn_the_proxy_on(run: Run, prompt: dict[str, Any]) -> None:
    prompt["features"]["network"] = {"thread": str(run.thread_id), "private": settings.SANDBOX_PRIVATE_HOSTS}


@gateway.tool("_hosts", "The allow-list.", {})
def answer_the_keeper(batch: Batch, run: Run, call: GatewayCall) -> list[str]:
    return _rules(run)


@tell
def keep_the_keeper_current(run: Run) -> Iterator[dict[str, Any]]:
    if run.translator.get("calls") or (run.started_at and timezone.now() - run.started_at > TELL_AFTER):
        yield {"feature": "network", "rules": _rules(run)}
