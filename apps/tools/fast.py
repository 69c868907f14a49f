"""Starting a small task with an API key, served ahead of Django's middleware so that starts can share a commit."""

import asyncio
import re
import time

from django.db import IntegrityError

from apps.accounts.actors import Actor, key_actor
from apps.core.asgi import Endpoint, Receive, Scope, Send, bearer, header, read_body, send_json, send_problem, shortcut
from apps.core.background import in_database
from apps.core.problems import as_problem
from apps.core.rest import parse_json
from apps.core.wakeups import hub
from apps.core.writer import SMALL_BYTES
from apps.events.log import writer
from apps.tools.models import NAME
from apps.tools.serializers import describe
from apps.tools.start import Started, draft, start_many

#: A revoked key is forgotten at once. This is for keys that expire, and for a wake-up that is lost.
REMEMBERED_SECONDS = 1
MAX_REMEMBERED = 10_000
_PATH = re.compile(f"/api/v1/tools/({NAME})/tasks")
_actors: dict[str, tuple[asyncio.Task[Actor], float]] = {}

hub.add("access", lambda parcel: _actors.clear())


async def authenticate(token: str) -> Actor:
    """Requests that come while a key is being looked up share that look-up."""
    lookup, good_until = _actors.get(token, (None, 0))
    if not lookup or time.monotonic() > good_until:
        if len(_actors) >= MAX_REMEMBERED:
            _actors.clear()
        lookup = asyncio.create_task(in_database(key_actor, token))
        _actors[token] = (lookup, time.monotonic() + REMEMBERED_SECONDS)
    try:
        return lookup.result() if lookup.done() else await asyncio.shield(lookup)
    except Exception:
        _actors.pop(token, None)
        raise


@shortcut
def small_starts(scope: Scope) -> Endpoint | None:
    """Checking a large input against its schema would hold up the shared commit, so the view does those."""
    if scope["method"] == "POST" and _PATH.fullmatch(scope["path"]) and bearer(header(scope, b"authorization")):
        return _create_task if int(header(scope, b"content-length") or 0) <= SMALL_BYTES else None
    return None


async def _create_task(scope: Scope, receive: Receive, send: Send) -> None:
    body = await read_body(receive)
    try:
        try:
            started = await _start(scope, body)
        except IntegrityError:  # Another process has just used this key, so this is now a replay.
            started = await _start(scope, body)
    except Exception as error:
        return await send_problem(send, as_problem(error))
    await send_json(send, 201 if started.created else 200, describe(started.task))


async def _start(scope: Scope, body: bytes) -> Started:
    actor = await authenticate(bearer(header(scope, b"authorization")) or "")
    name, key = scope["path"].split("/")[-2], header(scope, b"idempotency-key")
    task = draft(actor, name, parse_json(body) if body else {}, key)
    return await writer.submit(start_many, task, thread_id=None, size=len(body))
