"""A socket that tells pages when any run of the organization changes, and how many need a person."""

import asyncio
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import parse_cookie

from apps.accounts.authentication import socket_credentials
from apps.accounts.models import Role
from apps.accounts.watch import while_allowed
from apps.core.asgi import Receive, Scope, Send, Socket, header
from apps.core.background import first_of, in_database
from apps.core.problems import Problem
from apps.core.wakeups import hub
from apps.events.feeds import PING_SECONDS
from apps.runs.models import Run, Status, WaitingOn

PAUSE_SECONDS = 0.4  # Each message makes a page fetch, so a busy organization must not send one for each run.


def needing_a_person(organization_id: UUID) -> int:
    running = Run.objects.filter(organization_id=organization_id, status=Status.RUNNING)
    return running.filter(waiting_on=WaitingOn.APPROVAL).count()


async def _report(socket: Socket, organization_id: UUID) -> None:
    with hub.alarm(f"organization:{organization_id}") as alarm:
        while True:
            count = await in_database(needing_a_person, organization_id)
            await socket.send_text(f'{{"type":"activity","needs_you":{count}}}')
            await asyncio.sleep(PAUSE_SECONDS)
            await alarm.wait(PING_SECONDS)


async def activity_socket(scope: Scope, receive: Receive, send: Send) -> None:
    socket, lost = Socket(receive, send), asyncio.Event()
    session_key = parse_cookie(header(scope, b"cookie") or "").get(settings.SESSION_COOKIE_NAME)
    try:
        actor = await in_database(socket_credentials(scope))
        actor.require(Role.VIEWER)
        await socket.accept()
        with while_allowed(actor, session_key, lost.set):
            await first_of(_report(socket, actor.organization_id), socket.closed(), lost.wait())
        if lost.is_set():
            await socket.close()
    except (Problem, DatabaseError):
        await socket.close()
