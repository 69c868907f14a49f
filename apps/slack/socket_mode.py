"""Socket Mode: Slack sends events down a websocket that we open, so the server needs no public address.

Each web process holds one socket for each workspace, and Slack gives each event to one of them.
"""

import asyncio
import json
import logging
import time
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import Error as DatabaseError

from apps.accounts.encryption import decrypt
from apps.core import outbox
from apps.core.background import in_database, service
from apps.core.problems import Problem
from apps.core.wakeups import hub
from apps.slack import client
from apps.slack.models import Workspace
from apps.slack.receive import receive

POLL_SECONDS = 60
MAX_PAUSE_SECONDS = 60
log = logging.getLogger(__name__)


@service
async def hold_sockets() -> None:
    tasks: dict[str, asyncio.Task[None]] = {}
    with hub.alarm("slack") as alarm:
        while True:
            with suppress(DatabaseError):  # The hub rings again when the database is back.
                found = await in_database(lambda: list(Workspace.objects.exclude(encrypted_app_token="")))
                wanted = {workspace.encrypted_app_token: workspace for workspace in found}
                for token in tasks.keys() - wanted.keys():
                    tasks.pop(token).cancel()
                for token in wanted.keys() - tasks.keys():
                    tasks[token] = asyncio.create_task(_stay_connected(wanted[token]))
            await alarm.wait(POLL_SECONDS)


async def _stay_connected(workspace: Workspace) -> None:
    pause = 0.5
    while True:
        began = time.monotonic()
        try:
            await _listen(workspace)
        except outbox.Later as later:
            await asyncio.sleep(later.seconds)
        except Exception as error:
            with suppress(DatabaseError):
                await in_database(client.record_error, workspace, f"Socket Mode: {error or repr(error)}")
        # Slack ends every socket after some hours. Only one that fails quickly is a reason to slow down.
        pause = 0.5 if time.monotonic() - began > MAX_PAUSE_SECONDS else min(pause * 2, MAX_PAUSE_SECONDS)
        await asyncio.sleep(pause - 0.5)


async def _listen(workspace: Workspace) -> None:
    """One envelope at a time, so that a thread's messages are accepted in the order in which they came."""
    from websockets.asyncio.client import connect

    opened = await asyncio.to_thread(client.request, decrypt(workspace.encrypted_app_token), "apps.connections.open")
    async with connect(opened["url"], ping_interval=10, ping_timeout=10, close_timeout=1) as socket:
        async for text in socket:
            envelope = json.loads(text)
            if envelope.get("type") == "disconnect":
                return
            if "envelope_id" in envelope and await in_database(_take, workspace.organization_id, envelope):
                await socket.send(json.dumps({"envelope_id": envelope["envelope_id"]}))


def _take(organization_id: UUID, envelope: dict[str, Any]) -> bool:
    """Whether to acknowledge it. Slack sends again what is not acknowledged."""
    try:
        if workspace := client.connected(organization_id):
            receive(workspace, envelope.get("payload"))
    except Problem as problem:
        log.warning("A Slack envelope was dropped: %s", problem.detail)
    except DatabaseError as error:
        log.info("A Slack envelope waits for the database: %s", error)
        return False
    except Exception:
        log.exception("A Slack envelope failed")
        return False
    return True
