"""Decides what Slack is told about a run: in the thread that asked for it, and in the channel of its `notify`."""

import re
from typing import Any
from uuid import UUID

from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.approvals.decide import approval_requested, approval_resolved
from apps.approvals.models import Approval
from apps.commands.accept import admit
from apps.commands.requests import add_field
from apps.core import outbox, sql
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.models import OutboxRow
from apps.core.problems import invalid
from apps.core.rest import Strict
from apps.core.text import clip
from apps.events.models import Thread
from apps.runs.finalize import run_finished
from apps.runs.ingest import on_frame
from apps.runs.models import Run, Status
from apps.schedules.fire import paused_itself
from apps.schedules.models import Schedule
from apps.schedules.serializers import schedule_url
from apps.slack import cards, mrkdwn, posting
from apps.slack.models import CHANNEL_ID, Conversation, Post, Workspace

OCCASIONS = ["completed", "failed", "cancelled", "approval"]


class Notify(Strict):
    slack_channel = serializers.CharField(max_length=200, help_text="A #name, an ID or a link to the channel.")
    on = serializers.ListField(child=serializers.ChoiceField(OCCASIONS), required=False, help_text="All by default.")

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("on"), str):
            data = {**data, "on": re.findall(r"[^\s,]+", data["on"].lower())}
        return super().to_internal_value(data)

    def validate_slack_channel(self, typed: str) -> str:
        channel = re.sub("^https://[^/]+/archives/([^/?]+).*", r"\1", typed)
        if CHANNEL_ID.match(channel) and not channel.isalpha():
            return channel
        if re.fullmatch(r"#?[^\s#<>@,/]{1,80}", channel):
            return "#" + channel.removeprefix("#").lower()
        raise serializers.ValidationError("Give one channel, such as #builds or C0123ABCD.")


add_field("notify", Notify(required=False))


@admit
def require_slack(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    """Only if it never was connected: losing Slack must not stop a schedule or a reply."""
    asked = "notify" in settled and not (thread and "notify" in thread.settings)
    if asked and not Workspace.objects.filter(organization_id=actor.organization_id).exists():
        raise invalid("notify", "Slack is not connected. Run: useagent slack connect", code="slack_not_connected")


@run_finished
def finished(batch: Batch, run: Run) -> None:
    _report_later(batch, run, run.status)


@on_frame["started"]
def started(batch: Batch, run: Run, frame: object) -> None:
    _report_later(batch, run, "started")


@approval_requested
def asked(batch: Batch, run: Run, approval: Approval) -> None:
    _report_later(batch, run, "approval", str(approval.id))


@approval_resolved
def answered(batch: Batch, run: Run, approval: Approval) -> None:
    _report_later(batch, run, "answered", str(approval.id))


def _report_later(batch: Batch, run: Run, occasion: str, approval_id: str | None = None) -> None:
    """The metadata only saves a query for all other runs. The run's posts say where it is really followed."""
    # A subagent's outcome is its parent's business, although it may share the thread and so its `notify`.
    if ("notify" in run.settings and "child" not in run.translator) or "slack" in run.metadata:
        payload = {"run_id": str(run.id), "occasion": occasion, "approval_id": approval_id}
        outbox.enqueue(batch, "slack.report", payload, organization_id=run.organization_id)


@outbox.local("slack.report")
def report(batch: Batch, rows: list[OutboxRow]) -> None:
    sql.lock("slack.report")  # Two replicas would each open a thread for one run.
    for row in rows:
        if run := Run.objects.filter(id=row.payload["run_id"]).first():
            _report(batch, run, row.payload["occasion"], row.payload["approval_id"])
            batch.flush()
    crash_point("slack.report_before_commit")


def _report(batch: Batch, run: Run, occasion: str, approval_id: str | None) -> None:
    posts = list(Post.objects.filter(run_id=run.id).select_related("conversation"))
    statuses = [post for post in posts if post.kind == Post.Kind.STATUS]
    for post in posts:
        if post in statuses or (occasion == "answered" and str(post.approval_id) == approval_id):
            posting.send(batch, post)
    notify = run.settings.get("notify", {"on": []})
    if occasion in notify.get("on", OCCASIONS) and not any(_covers(post, notify["slack_channel"]) for post in statuses):
        opened = _open(batch, run.organization_id, notify["slack_channel"], run.thread_id)
        statuses.append(posting.add(batch, opened, Post.Kind.STATUS, run_id=run.id, root=True))
    parts = cards.answer(run) if statuses and occasion in (Status.COMPLETED, Status.FAILED) else []
    for conversation in [post.conversation for post in statuses]:
        if occasion == "approval":
            posting.add(batch, conversation, Post.Kind.APPROVAL, run_id=run.id, approval_id=approval_id)
        for part in parts:
            posting.add(batch, conversation, Post.Kind.TEXT, part, run_id=run.id)


def _covers(post: Post, channel: str) -> bool:
    return channel in (post.conversation.lane, post.conversation.channel_id)


def _open(batch: Batch, organization_id: UUID, channel: str, thread_id: UUID | None) -> Conversation:
    known = "" if channel.startswith("#") else channel
    conversation = Conversation(organization_id=organization_id, lane=channel, channel_id=known, thread_id=thread_id)
    batch.insert(conversation)
    return conversation


@paused_itself
def say_that_it_paused(batch: Batch, schedule: Schedule) -> None:
    if notify := schedule.run.get("notify"):
        name = mrkdwn.link(schedule_url(schedule), schedule.name)
        text = f":warning: The schedule {name} paused itself. {mrkdwn.escape(clip(schedule.pause_reason, 500))}"
        opened = _open(batch, schedule.organization_id, notify["slack_channel"], schedule.thread_id)
        posting.add(batch, opened, Post.Kind.TEXT, text, root=True)
