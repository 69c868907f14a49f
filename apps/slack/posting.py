"""Delivery. Each channel is one lane of the outbox, so its messages arrive in order and at Slack's pace."""

import hashlib
import json
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.approvals.models import Approval
from apps.core import outbox
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.core.models import OutboxRow
from apps.runs.models import Run
from apps.slack import cards, client, marks
from apps.slack.models import Conversation, Post, Workspace

POST_SECONDS = 1  # Slack's limit for one channel.
SETTLE = timedelta(seconds=5)  # How long after a broken call Slack might still be storing the message.
GIVE_UP = timedelta(days=1)  # Bounds the backlog of a channel that gets more than Slack lets through.
CLOCK_SKEW = timedelta(minutes=10)
EVENT_TYPE = "useagent_post"
LITERAL = {"parse": "none", "link_names": False}


def send(batch: Batch, post: Post, text: str = "") -> None:
    """Post it, or bring it up to date. A card is drawn when its turn comes, so it is never stale."""
    payload = {"post_id": str(post.id), "text": text}
    outbox.enqueue(batch, "slack.post", payload, organization_id=post.organization_id, lane=_lane(post.conversation))


def add(batch: Batch, conversation: Conversation, kind: str, text: str = "", **fields: Any) -> Post:
    post = Post(organization_id=conversation.organization_id, conversation=conversation, kind=str(kind), **fields)
    batch.insert(post)
    send(batch, post, text)
    return post


def _lane(conversation: Conversation) -> str:
    return f"{conversation.organization_id} {conversation.lane}"


@outbox.remote("slack.post", threads=8)
def deliver(row: OutboxRow) -> None:
    post = Post.objects.select_related("conversation").filter(id=row.payload["post_id"]).first()
    if not post or not (message := _draw(post, row.payload["text"])):
        return
    shown = hashlib.sha256(json.dumps(message).encode()).hexdigest()
    try:
        if not post.ts and not post.error and timezone.now() - row.created_at > GIVE_UP:
            raise outbox.Hopeless("Its turn in the channel did not come within a day.")
        if post.shown != shown:
            _show(client.workspace_for(post.organization_id), post, message, shown)
    except (outbox.Hopeless, client.Unclear) as error:
        Post.objects.filter(id=post.id).update(error=str(error))
        raise
    crash_point("slack.after_record")


def _draw(post: Post, text: str) -> cards.Message | None:
    """None if what it was about has been deleted."""
    if post.kind == Post.Kind.TEXT:
        return {"text": text}
    if not post.run_id or not (run := Run.objects.defer("result").filter(id=post.run_id).first()):
        return None
    if post.approval_id:
        return cards.approval(Approval.objects.get(id=post.approval_id), run)
    return cards.status(run, titled=post.root)


def _show(workspace: Workspace, post: Post, message: cards.Message, shown: str) -> None:
    conversation = post.conversation
    if not conversation.root_ts and not post.root:
        raise outbox.Hopeless("The message that opens its thread was not delivered.")
    if not conversation.channel_id:
        conversation.channel_id = _channel_named(workspace, conversation.lane)
        conversation.save(update_fields=["channel_id"])
    if not post.ts and post.unsure_until and (ts := _look_for(workspace, post)):
        _record(post, ts, shown if post.kind == Post.Kind.TEXT else "")
    if not post.ts:
        _record(post, _post(workspace, post, message), shown)
    elif post.shown != shown:
        client.call(workspace, "chat.update", channel=conversation.channel_id, ts=post.ts, **message, **LITERAL)
        crash_point("slack.after_update")
        _record(post, post.ts, shown)


def _post(workspace: Workspace, post: Post, message: cards.Message) -> str:
    conversation, row = post.conversation, Post.objects.filter(id=post.id)
    pace = f"pace {conversation.channel_id}"
    if seconds := marks.seconds_held(workspace.organization_id, pace):
        raise outbox.Later(seconds, "Slack takes one post a second in a channel.")
    # Written before the call, so that whoever comes after a crash looks before posting.
    unsure_until = timezone.now() + timedelta(seconds=client.TIMEOUT_SECONDS) + SETTLE
    if not row.filter(ts="", unsure_until=post.unsure_until).update(unsure_until=unsure_until):
        raise outbox.Later(1, "Another process is posting it.")
    crash_point("slack.before_post")
    try:
        answer = client.call(
            workspace,
            "chat.postMessage",
            channel=conversation.channel_id,
            thread_ts=conversation.root_ts or None,
            metadata={"event_type": EVENT_TYPE, "event_payload": {"id": str(post.id)}},
            unfurl_links=False,  # Slack would fetch the agent's link, and with it whatever the link spells out.
            unfurl_media=False,
            **message,
            **LITERAL,
        )
    except (outbox.Later, client.Refused, client.Unreachable):
        row.update(unsure_until=None)
        raise
    except client.Unclear:
        row.update(unsure_until=timezone.now() + SETTLE)
        raise
    crash_point("slack.after_post")
    marks.hold(workspace.organization_id, pace, POST_SECONDS)
    return answer["ts"]


def _look_for(workspace: Workspace, post: Post) -> str | None:
    """The message, if the try that had no clear answer did reach Slack."""
    assert post.unsure_until
    conversation, left = post.conversation, (post.unsure_until - timezone.now()).total_seconds()
    method, thread = ("history", {}) if post.root else ("replies", {"ts": conversation.root_ts})
    since = f"{(post.unsure_until - CLOCK_SKEW).timestamp():.6f}"
    asked = {"channel": conversation.channel_id, "oldest": since, "include_all_metadata": True, **thread}
    for message in client.listed(workspace, f"conversations.{method}", "messages", **asked):
        if message.get("metadata", {}).get("event_payload", {}).get("id") == str(post.id):
            return message["ts"]
    if left > 0:
        raise outbox.Later(left, "An earlier try may still arrive.")
    return None


@transaction.atomic
def _record(post: Post, ts: str, shown: str) -> None:
    post.ts, post.shown = ts, shown
    Post.objects.filter(id=post.id).update(ts=ts, shown=shown, unsure_until=None, error="")
    if post.root:
        Conversation.objects.filter(id=post.conversation_id).update(root_ts=ts)


def _channel_named(workspace: Workspace, name: str) -> str:
    kinds = "public_channel,private_channel"
    for channel in client.listed(workspace, "users.conversations", "channels", types=kinds, exclude_archived=True):
        if f"#{channel['name']}" == name:
            return channel["id"]
    error = client.Refused(f"a post to {name}", "channel_not_found")
    client.record_error(workspace, error)
    raise error


def whisper(batch: Batch, organization_id: UUID, text: str, *, channel: str, user: str, thread_ts: str | None) -> None:
    """A note that only one user sees."""
    note = {"channel": channel, "user": user, "thread_ts": thread_ts, "text": text}
    outbox.enqueue(batch, "slack.note", note, organization_id=organization_id, lane=f"{organization_id} {user}")


@outbox.remote("slack.note", threads=4)
def deliver_note(row: OutboxRow) -> None:
    """A private note cannot be looked up. If it may have arrived, it is not sent again."""
    workspace, key = client.workspace_for(row.organization_id), f"note {row.id}"
    if marks.first_time(row.organization_id, key):
        try:
            client.call(workspace, "chat.postEphemeral", **row.payload, **LITERAL)
        except (outbox.Later, client.Refused, client.Unreachable):
            marks.forget(row.organization_id, key)
            raise
