"""A thread as it stands at one cursor. The events after that cursor bring it up to date."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from rest_framework import serializers

from apps.core.hooks import Hook
from apps.core.models import Installation
from apps.core.problems import Problem, not_found
from apps.events.models import Thread

#: Adds keys to a snapshot. Its second argument, if not None, asks for the runs before that cursor.
section: Hook[Callable[[Thread, int | None], dict[str, Any]]] = Hook()


def thread_url(thread_id: UUID) -> str:
    return f"{settings.PUBLIC_URL}/threads/{thread_id}"


class ThreadSerializer(serializers.ModelSerializer[Thread]):
    engine = serializers.CharField(source="settings.engine")
    url = serializers.SerializerMethodField()

    class Meta:
        model = Thread
        fields = ["id", "title", "status", "engine", "creator", "cursor", "created_at", "active_at", "url"]

    def get_url(self, thread: Thread) -> str:
        return thread_url(thread.id)


def find_thread(organization_id: UUID, thread_id: UUID | str) -> Thread:
    if thread := Thread.objects.filter(organization_id=organization_id, id=thread_id).first():
        return thread
    raise not_found("thread")


def current_epoch() -> str:
    return str(Installation.objects.get_or_create(id=1, defaults={"oldest_code": 0})[0].epoch)


def snapshot(organization_id: UUID, thread_id: UUID | str, *, before: int | None = None) -> dict[str, Any]:
    epoch = current_epoch()
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        thread = find_thread(organization_id, thread_id)
        whole = {"cursor": thread.cursor, "epoch": epoch, "thread": ThreadSerializer(thread).data}
        for add in section:
            whole |= add(thread, before)
    return whole


def check_cursor(thread: Thread, after: int, epoch: str | None = None) -> None:
    if after > thread.cursor:
        raise Problem(400, "bad_cursor", f"The log ends at {thread.cursor}, so there is no cursor {after}.")
    if epoch and epoch != current_epoch():
        raise Problem(400, "bad_cursor", "This cursor is from before a restore. Start again from a snapshot.")
