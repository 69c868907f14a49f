"""Turns Slack messages into runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from apps.commands.accept import accept_run_command
from apps.core import outbox, sql
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.models import OutboxRow
from apps.core.problems import Problem
from apps.slack import client, files, linking, marks, mrkdwn, posting
from apps.slack.models import Channel, Conversation, Post, Workspace

#: Other subtypes are edits, deletions, joins and the like.
SAID = (None, "file_share", "thread_broadcast")
FILE_TRIES = 5  # Over 40 s. Somebody is waiting, and had better be told.
# Prepared, because building these with the ORM took longer than accepting the run.
_CONVERSATION = f"""
    SELECT {sql.columns(Conversation)} FROM slack_conversation
    WHERE organization_id = $1 AND channel_id = $2 AND root_ts = $3 AND root_ts <> ''
"""
_DEFERRED = (
    "SELECT 1 FROM core_outboxrow WHERE kind = 'slack.message' AND lane = $1 AND lane <> '' AND NOT dead LIMIT 1"
)


class File(msgspec.Struct):
    id: str


class Message(msgspec.Struct):
    type: str
    channel: str
    ts: str
    user: str = ""
    text: str = ""
    thread_ts: str | None = None
    parent_user_id: str | None = None
    channel_type: str | None = None
    subtype: str | None = None
    bot_id: str | None = None
    files: list[File] = []

    @property
    def root_ts(self) -> str:
        return self.thread_ts or self.ts


def hear(workspace: Workspace, message: Message) -> None:
    """When this returns, whatever the message asks for is committed."""
    if message.bot_id or message.subtype not in SAID or message.user in ("", workspace.bot_user_id):
        return
    addressed = _addressed(workspace, message)
    if not addressed and (not message.thread_ts or message.text.lstrip().startswith("<@")):
        return
    lane = _lane(workspace, message)
    with open_batch() as batch:
        sql.lock(lane)
        behind = sql.fetch(_DEFERRED, lane)
        conversation = _conversation(workspace, message)
        # The reply may be to a message of ours whose id a crash has kept us from recording.
        early = not conversation and message.parent_user_id == workspace.bot_user_id
        # A mention comes twice, as two kinds of event, and each may be sent again.
        if (addressed or conversation or behind or early) and marks.first_time(
            workspace.organization_id, _key(workspace, message)
        ):
            with _explaining(batch, workspace, message):
                if message.files or behind or early:
                    linking.actor_for(workspace, message.user)
                    payload = msgspec.to_builtins(message)
                    outbox.enqueue(
                        batch, "slack.message", payload, organization_id=workspace.organization_id, lane=lane
                    )
                else:
                    _start(batch, workspace, message, conversation, [])
        crash_point("slack.heard_before_commit")
    crash_point("slack.heard_after_commit")


@outbox.remote("slack.message", threads=4)
def start_later(row: OutboxRow) -> None:
    """For what does not fit in Slack's three seconds: a message with files, and those behind it in its thread."""
    workspace, message = client.workspace_for(row.organization_id), msgspec.convert(row.payload, Message)
    opening = Post.objects.filter(root=True, ts="", error="", conversation__channel_id=message.channel)
    earlier = opening.filter(organization_id=row.organization_id, created_at__lt=row.created_at)
    # Asked first: the other way round, one that is recorded between the two questions would be found by neither.
    unrecorded = earlier.exclude(unsure_until=None).exists()
    if not _conversation(workspace, message):
        if unrecorded:
            raise outbox.Later(1, "The message that it replies to is not recorded yet.")
        if not _addressed(workspace, message):
            return
    try:
        actor = linking.actor_for(workspace, message.user)
        uploads = [files.upload(workspace, actor, file.id) for file in message.files]
    except (Problem, client.Unclear) as error:
        if isinstance(error, client.Unclear) and row.attempts < FILE_TRIES:
            raise
        problem = error if isinstance(error, Problem) else files.unusable("a file", str(error))
        with open_batch() as batch:
            return _explain(batch, workspace, message, problem)
    crash_point("slack.after_download")
    with open_batch() as batch, _explaining(batch, workspace, message):
        sql.lock(row.lane)
        return _start(batch, workspace, message, _conversation(workspace, message), uploads)


def _start(
    batch: Batch, workspace: Workspace, message: Message, conversation: Conversation | None, uploads: list[str]
) -> None:
    actor, owned = linking.actor_for(workspace, message.user), {"organization_id": workspace.organization_id}
    prompt = mrkdwn.plain(message.text, workspace.bot_user_id) or (uploads and "See the attached files.")
    if not prompt:
        raise Problem(400, "invalid", "Say what you would like done, in the same message.")
    if conversation and conversation.thread_id:
        request: dict[str, Any] = {"thread_id": str(conversation.thread_id)}
    else:
        channel = Channel.objects.filter(channel_id=message.channel, **owned).first()
        request = channel.defaults if channel else {}
    where = {"channel": message.channel, "ts": message.ts, "user": message.user}
    request |= {
        "prompt": prompt,
        "uploads": uploads or None,
        "metadata": {**request.get("metadata", {}), "slack": where},
    }
    accepted = accept_run_command(actor, request, source="slack", key=_key(workspace, message), batch=batch)
    if not accepted.created:
        return
    place = {"lane": message.channel, "channel_id": message.channel, "root_ts": message.root_ts}
    conversation = conversation or Conversation(**place, **owned)
    if not conversation.thread_id:
        conversation.thread_id = accepted.run.thread_id
        conversation.save(force_insert=conversation._state.adding)
    posting.add(batch, conversation, Post.Kind.STATUS, run_id=accepted.run.id)


@contextmanager
def _explaining(batch: Batch, workspace: Workspace, message: Message) -> Iterator[None]:
    """The door writes nothing before it refuses, so the batch is still good for the note."""
    try:
        yield
    except Problem as problem:
        _explain(batch, workspace, message, problem)


def _explain(batch: Batch, workspace: Workspace, message: Message, problem: Problem) -> None:
    # A bystander who chats in one of our threads is told once.
    bystander = problem.status == 403 and not _addressed(workspace, message)
    if not bystander or marks.first_time(workspace.organization_id, f"told {message.user} {_lane(workspace, message)}"):
        place = {"channel": message.channel, "user": message.user}
        posting.whisper(
            batch, workspace.organization_id, linking.note_for(problem), thread_ts=message.thread_ts, **place
        )


def _addressed(workspace: Workspace, message: Message) -> bool:
    mentioned = any(f"<@{workspace.bot_user_id}{end}" in message.text for end in ">|")
    return mentioned or message.type == "app_mention" or message.channel_type == "im"


def _conversation(workspace: Workspace, message: Message) -> Conversation | None:
    found = sql.fetch_models(Conversation, _CONVERSATION, workspace.organization_id, message.channel, message.root_ts)
    return found[0] if found else None


def _key(workspace: Workspace, message: Message) -> str:
    return f"{workspace.team_id}:{message.channel}:{message.ts}"


def _lane(workspace: Workspace, message: Message) -> str:
    return f"{workspace.organization_id} {message.channel} {message.root_ts}"
