"""Gives secrets to runs, and tells their keepers what to mask.

`settings["masks"]` lists the threads whose past secrets a run must mask. Replies inherit it, so a thread that never
had a secret costs no query.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from cryptography.fernet import InvalidToken
from django.db.models import Exists, OuterRef, Q, QuerySet
from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.accounts.encryption import decrypt, encrypt
from apps.accounts.models import Member, Role
from apps.commands.accept import admit
from apps.commands.requests import add_field
from apps.core.batch import Batch, open_batch
from apps.core.problems import Problem, invalid
from apps.events import log
from apps.events.models import Thread
from apps.runs import state
from apps.runs.models import OPEN, Run
from apps.sandboxes.grants import grant
from apps.sandboxes.instructions import Unfit, prompt_part
from apps.vault.models import Received, Secret, variable_name

MAX_PER_RUN = 50
MAX_PER_THREAD = 1000


def names_field(**options: Any) -> serializers.ListField:
    name = serializers.CharField(max_length=100, validators=[variable_name])
    return serializers.ListField(child=name, max_length=MAX_PER_RUN, required=False, **options)


add_field("secrets", names_field(help_text="Names of secrets, which the run gets as environment variables."))
# Enough to check a subagent's request, and never the values.
grant(Secret, "SELECT (id, organization_id, name, all_members)")
grant(Secret.members.through, "SELECT")


def usable(organization_id: UUID, member_id: UUID | None) -> QuerySet[Secret]:
    """What this member may give to a run, as things stand now. None is a superuser."""
    secrets = Secret.objects.filter(organization_id=organization_id)
    if member_id is None:
        return secrets
    member = Member.objects.filter(id=member_id, removed_at=None, user__is_active=True)
    named = Secret.members.through.objects.filter(secret_id=OuterRef("id"), member_id=member_id)
    granted = Exists(member.filter(role=Role.MEMBER)) & (Q(all_members=True) | Exists(named))
    return secrets.filter(Exists(member.filter(role=Role.OWNER)) | granted)


def check(actor: Actor, names: Sequence[str]) -> None:
    """Raises a `Problem` that names the first secret that this actor cannot use."""
    member_id = None if actor.superuser and actor.has(Role.OWNER) else actor.member_id
    _check(actor.organization_id, member_id, actor.name, names)


def _check(organization_id: UUID, member_id: UUID | None, who: str, names: Sequence[str]) -> None:
    allowed = set(usable(organization_id, member_id).filter(name__in=names).values_list("name", flat=True))
    if not (name := next((name for name in names if name not in allowed), None)):
        return
    alike = list(usable(organization_id, None).filter(name__iexact=name).values_list("name", flat=True))
    without = "A reply can leave it out by naming its own `secrets`."
    if name in alike:
        fix = f"An owner can run: useagent secrets grant {name} MEMBER. {without}"
        raise Problem(403, "secret_not_granted", f"The secret {name} is not granted to {who}. {fix}")
    fix = f"Did you mean {alike[0]}?" if alike else f"An owner can run: useagent secrets set {name}. {without}"
    raise invalid("secrets", f"There is no secret named {name}. {fix}", code="unknown_secret")


@admit
def check_the_names(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    if names := settled.get("secrets"):
        check(actor, names)


@prompt_part
def give(run: Run, prompt: dict[str, Any]) -> None:
    if run.settings.get("secrets") or run.settings.get("masks"):
        values = reveal(run, prompt, run.settings.get("secrets", []))
        prompt["features"]["secrets"]["env"] = values


def reveal(run: Run, prompt: dict[str, Any], names: Sequence[str]) -> dict[str, str]:
    """The values, for a `prompt_part` to hand on. From here on, every run of the thread masks them."""
    try:
        _check(run.organization_id, run.member_id, run.creator, names)
        secrets = Secret.objects.filter(organization_id=run.organization_id, name__in=names)
        values = {secret.name: decrypt(secret.encrypted_value) for secret in secrets}
        masks = _remember(run, set(values.values()))
    except Problem as problem:
        raise Unfit("setup_failed", problem.detail.removeprefix("secrets: ")) from None
    except InvalidToken:
        raise Unfit("setup_failed", "A secret cannot be decrypted: USEAGENT_ENCRYPTION_KEY has changed.") from None
    prompt["features"].setdefault("secrets", {"env": {}})["mask"] = sorted(masks)
    return values


def inherit_masks(batch: Batch, parent: Run, child: Run) -> None:
    """Make a run that has just been accepted in this batch mask all that another run's thread has received."""
    sources = sorted({str(parent.thread_id), *parent.settings.get("masks", []), *child.settings.get("masks", [])})
    if parent.settings.get("masks"):
        batch.flush()
        _mark(batch, state.thread_of(batch, child), sources)
        child.settings["masks"] = sources


def _remember(run: Run, values: set[str]) -> set[str]:
    """Store these values as received, before any keeper has them. Returns all that the thread must mask."""
    own = _received([run.thread_id])
    others = [each for each in run.settings.get("masks", []) if each != str(run.thread_id)]
    if new := (values | _received(others)) - own:
        if len(own | new) > MAX_PER_THREAD:
            raise Unfit("setup_failed", f"A thread can mask {MAX_PER_THREAD:,} secret values. Start a new thread.")
        with open_batch() as batch:
            _mark(batch, log.lock_thread(batch, run.thread_id), [str(run.thread_id), *others])
            Received.objects.bulk_create(Received(thread_id=run.thread_id, encrypted_value=encrypt(v)) for v in new)
    return own | new


def _received(threads: Sequence[Any]) -> set[str]:
    return set(map(decrypt, Received.objects.filter(thread_id__in=threads).values_list("encrypted_value", flat=True)))


def _mark(batch: Batch, thread: Thread, sources: list[str]) -> None:
    """Replies that are already queued have done their inheriting, so they are marked too."""
    thread.settings = thread.settings | {"masks": sources}
    batch.update(thread)
    for run_id, settled in thread.runs.filter(status__in=OPEN).values_list("id", "settings"):
        if settled.get("masks") != sources:
            Run.objects.filter(id=run_id).update(settings=settled | {"masks": sources})
