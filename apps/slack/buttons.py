"""Stop, Allow and Deny."""

from uuid import UUID

import msgspec

from apps.accounts.actors import Actor
from apps.approvals.decide import answer
from apps.approvals.models import Approval
from apps.commands.cancel import cancel_run
from apps.core.batch import open_batch
from apps.core.problems import Problem, not_found
from apps.runs.models import Run
from apps.slack import linking, posting
from apps.slack.models import Post, Workspace


class Named(msgspec.Struct):
    id: str


class Action(msgspec.Struct):
    action_id: str
    value: UUID


class Card(msgspec.Struct):
    thread_ts: str | None = None


class Click(msgspec.Struct):
    user: Named
    channel: Named
    actions: list[Action]
    message: Card = msgspec.field(default_factory=Card)


def press(workspace: Workspace, click: Click) -> None:
    try:
        actor = linking.actor_for(workspace, click.user.id)
        for action in click.actions:
            if action.action_id == "stop":
                _stop(actor, action.value)
            elif action.action_id in ("allow", "deny"):
                _answer(actor, action)
    except Problem as problem:
        place = {"channel": click.channel.id, "user": click.user.id}
        with open_batch() as batch:
            note = linking.note_for(problem)
            posting.whisper(batch, workspace.organization_id, note, thread_ts=click.message.thread_ts, **place)


def _stop(actor: Actor, run_id: UUID) -> None:
    if not (run := Run.objects.filter(organization_id=actor.organization_id, id=run_id).first()):
        raise not_found("run")
    cancel_run(actor, run)
    with open_batch() as batch:
        for post in Post.objects.filter(run_id=run.id, kind=Post.Kind.STATUS).select_related("conversation"):
            posting.send(batch, post)


def _answer(actor: Actor, action: Action) -> None:
    if not (approval := Approval.objects.filter(organization_id=actor.organization_id, id=action.value).first()):
        raise not_found("approval")
    answer(actor, approval, decision=action.action_id)
