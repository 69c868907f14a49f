"""Starts children. They go through the one door, as the parent's member."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.conf import settings

from apps.accounts.actors import Actor, current_members, member_actor
from apps.accounts.models import Role
from apps.artifacts import blobs
from apps.artifacts.models import Blob
from apps.commands.accept import Accepted, Submission, accept_many, submission
from apps.commands.requests import RunRequest, heritable, settle
from apps.core.batch import Batch
from apps.core.problems import Problem
from apps.core.text import clip
from apps.engines.catalog import PACKAGED, SHELL
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes.instructions import prompt_part
from apps.subagents import budget
from apps.subagents.models import Child, Where
from apps.vault.giving import inherit_masks

CHILD_STARTED, PARENT_LINKED = "child.started", "parent.linked"
#: Checking, publishing and announcing the whole of the work is the parent's to do.
NOT_PASSED_DOWN = {"publish", "branch", "verify", "notify"}
Json = dict[str, Any]


def lineage_of(run: Run) -> list[str]:
    return run.translator.get("child", {}).get("lineage", [])


def check_room(parent: Run, asked: Json) -> budget.Budget:
    """Raises a `Problem` unless the parent may start these children. Returns the budget of each."""
    count, above = len(asked["prompts"]), lineage_of(parent)
    if len(above) >= settings.MAX_CHILD_DEPTH:
        depth = f"{settings.MAX_CHILD_DEPTH} levels deep (USEAGENT_MAX_CHILD_DEPTH)"
        raise Problem(409, "too_deep", f"Children may be {depth}, so this run cannot start any.")
    if Child.objects.filter(parent_id=parent.id).count() + count > settings.MAX_CHILDREN:
        raise Problem(409, "too_many", f"A run may start {settings.MAX_CHILDREN} children (USEAGENT_MAX_CHILDREN).")
    if Child.objects.filter(lineage__contains=[*above, parent.id][:1]).count() + count > settings.MAX_DESCENDANTS:
        most = f"{settings.MAX_DESCENDANTS} children in all (USEAGENT_MAX_DESCENDANTS)"
        raise Problem(409, "too_many", f"A tree of runs may have {most}.")
    # A registered engine may bring credentials, spend that is not metered, or never ask for approval.
    if (engine := asked.get("engine", SHELL).strip().lower()) not in (SHELL, *PACKAGED, parent.settings["engine"]):
        choice = f"this run's engine, or one of {', '.join([SHELL, *PACKAGED])}"
        raise Problem(403, "permission_denied", f"A child cannot use {clip(engine, 60)!r}. It may use {choice}.")
    return budget.share(parent, count, asked.get("max_cost_usd"))


def spawn(batch: Batch, parent: Run, call_id: UUID, asked: Json) -> Json:
    """For a locked parent, under the gateway's restricted role."""
    if parent.cancel_requested_at:
        raise Problem(409, "run_ended", "The run is being stopped.")
    each = check_room(parent, asked)
    copy = blobs.find(parent.organization_id, asked["copy"]) if asked.get("copy") else None
    # The thread's settings are those of its newest reply, which may have rights that the parent lacks. And a person's
    # next reply must not get a child's engine or budget.
    thread = state.thread_of(batch, parent)
    newest, thread.settings = thread.settings, heritable(parent.settings)
    answers = accept_many(batch, _submissions(parent, call_id, asked, each))
    thread.settings = newest
    batch.update(thread)
    refusals = [found for found in answers if isinstance(found, Problem)]
    if len(refusals) == len(answers):
        raise refusals[0]
    children = [_adopt(batch, parent, found.run, each, copy) for found in answers if isinstance(found, Accepted)]
    budget.recount(batch, parent)
    refused = [{"prompt": n, "message": found.detail} for n, found in enumerate(answers) if isinstance(found, Problem)]
    return {"children": children, **({"refused": refused} if refused else {})}


def _submissions(parent: Run, call_id: UUID, asked: Json, each: budget.Budget) -> list[Submission]:
    """The agent chooses the prompt, engine and model. All else, and so every right, is the parent's."""
    actor, fields = _actor(parent), RunRequest().fields.keys() - NOT_PASSED_DOWN
    passed = {name: value for name, value in heritable(parent.settings).items() if name in fields}
    chosen: Json = {name: asked[name] for name in ("engine", "model") if name in asked}
    if asked.get("where") == Where.THIS_THREAD:
        chosen["thread_id"] = str(parent.thread_id)
    limits, made = {"limits": budget.as_asked(parent, each)}, []
    for number, prompt in enumerate(asked["prompts"]):
        sent = submission(actor, {**chosen, "prompt": prompt}, source="subagent", key=f"{call_id}:{number}")
        made.append(replace(sent, request=sent.request | settle(sent.request | limits, passed)))
    return made


def _actor(parent: Run) -> Actor:
    if not parent.member_id:
        return Actor(parent.organization_id, None, parent.creator, Role.MEMBER)
    readable = current_members().only("organization_id", "role", "user__username", "user__is_superuser")
    if not (member := readable.filter(id=parent.member_id).first()):
        raise Problem(403, "permission_denied", "The member who started this run has left the organization.")
    # With the parent's key, children share its part of the capacity, and none starts once it is revoked.
    key_id = parent.lane if parent.lane != parent.member_id else None
    return replace(member_actor(member), name=parent.creator, key_id=key_id)


def _adopt(batch: Batch, parent: Run, run: Run, each: budget.Budget, copy: Blob | None) -> Json:
    lineage = [*lineage_of(parent), str(parent.id)]
    child = Child.objects.create(
        id=run.id,
        organization_id=run.organization_id,
        run_id=run.id,
        thread_id=run.thread_id,
        parent_id=parent.id,
        parent_thread_id=parent.thread_id,
        lineage=lineage,
        title=clip(" ".join(run.prompt[:500].split()), 120),
        workspace=copy,
        held=each,
    )
    above = {"parent_id": str(parent.id), "thread_id": str(parent.thread_id)}
    run.translator["child"] = {**above, "lineage": lineage, "budget": each, "copy": copy and copy.sha256}
    inherit_masks(batch, parent, run)
    batch.update(run)
    state.emit(batch, run, PARENT_LINKED, {**above, "url": f"/threads/{parent.thread_id}#{parent.id}"})
    said = {"thread_id": str(run.thread_id), "title": child.title, "where": child.where, **each}
    shown = {"child_id": str(run.id), "depth": child.depth, "url": f"/threads/{run.thread_id}#{run.id}"}
    state.emit(batch, parent, CHILD_STARTED, said | shown)
    return {"id": str(run.id), **said}


@prompt_part
def equip_a_child(run: Run, prompt: dict[str, Any]) -> None:
    if child := run.translator.get("child"):
        prompt["limits"] |= child["budget"]
        if child["copy"]:
            prompt["features"]["child"] = child["copy"]
