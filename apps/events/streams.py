"""A thread's log, live: over a websocket, and as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any
from urllib.parse import parse_qsl
from uuid import UUID

import msgspec
from django.conf import settings
from django.http import parse_cookie
from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.accounts.authentication import socket_credentials
from apps.accounts.models import Role
from apps.accounts.watch import while_allowed
from apps.core.asgi import Receive, Scope, Send, Socket, header
from apps.core.background import first_of, in_database
from apps.core.problems import Problem, as_problem
from apps.core.rest import checked
from apps.events.feeds import follow
from apps.events.snapshot import check_cursor, find_thread, snapshot


class StreamQuery(serializers.Serializer[None]):
    after = serializers.IntegerField(min_value=0, required=False, help_text="Without it, a snapshot comes first.")
    epoch = serializers.CharField(required=False, help_text="That of the snapshot that the cursor follows.")


def opening(actor: Actor, thread_id: UUID, query: dict[str, Any]) -> tuple[int, str | None]:
    """The cursor to follow from, and the snapshot message that comes first if no cursor was given."""
    asked = checked(StreamQuery, query)
    if "after" in asked:
        check_cursor(find_thread(actor.organization_id, thread_id), asked["after"], asked.get("epoch"))
        return asked["after"], None
    whole = snapshot(actor.organization_id, thread_id)
    return whole["cursor"], msgspec.json.encode({"type": "snapshot", **whole}).decode()


async def thread_socket(scope: Scope, receive: Receive, send: Send) -> None:
    socket, thread_id = Socket(receive, send), scope["url_route"]["kwargs"]["thread_id"]
    query = dict(parse_qsl(scope["query_string"].decode("latin-1")))

    def admit() -> tuple[Actor, int, str | None]:
        actor = socket_credentials(scope)()
        actor.require(Role.VIEWER)
        return actor, *opening(actor, thread_id, query)

    async def refuse(problem: Problem) -> None:
        error = {"type": "error", "code": problem.code, "detail": problem.detail}
        await socket.send_text(msgspec.json.encode(error).decode())
        await socket.close(4000 + problem.status)

    async def relay(after: int) -> None:
        async with aclosing(follow(thread_id, after)) as pages:
            async for page in pages:
                await socket.send_text(page.message if page.parts else f'{{"type":"ping","cursor":{page.cursor}}}')

    try:
        actor, after, first = await in_database(admit)
    except Exception as error:
        problem = as_problem(error)
        if problem.status in (401, 403, 404):
            return await socket.close()
        await socket.accept()
        return await refuse(problem)
    await socket.accept()
    if first:
        await socket.send_text(first)
        first = None  # It can be large, and this frame lives as long as the socket.
    lost = asyncio.Event()
    with while_allowed(actor, parse_cookie(header(scope, b"cookie") or "").get(settings.SESSION_COOKIE_NAME), lost.set):
        await first_of(relay(after), socket.closed(), lost.wait())
    if lost.is_set():
        await refuse(Problem(403, "access_ended", "Your access has changed."))


async def server_sent_events(
    actor: Actor, session_key: str | None, thread_id: UUID, after: int, first: str | None
) -> AsyncIterator[str]:
    yield "retry: 500\n\n" + (f"id: {after}\nevent: snapshot\ndata: {first}\n\n" if first else "")
    lost = asyncio.Event()
    with while_allowed(actor, session_key, lost.set):
        async with aclosing(follow(thread_id, after)) as pages:
            async for page in pages:
                if lost.is_set():
                    return
                events = enumerate(msgspec.json.decode(page.json, type=list[msgspec.Raw]), page.after + 1)
                yield ("".join(f"id: {n}\ndata: {str(body, 'utf-8')}\n\n" for n, body in events) or ": ping\n\n")
