"""`POST /api/v1/runs` with an API key, served ahead of Django's middleware so that accepts can share a commit.

Parsing, validation, authentication, the door and the errors are the same code that the DRF view uses.
"""

from typing import Any

from django.db import IntegrityError

from apps.accounts.actors import Actor, key_actor
from apps.commands.accept import Accepted, accept_many, submission
from apps.core.asgi import Endpoint, Receive, Scope, Send, bearer, header, read_body, send_json, send_problem, shortcut
from apps.core.background import in_database
from apps.core.problems import Problem, as_problem
from apps.core.rest import parse_json
from apps.events.log import writer
from apps.runs.serializers import describe

MAX_REMEMBERED = 10_000
# Only a guess at who holds each key: the door checks the key, member and role again in its transaction.
_actors: dict[str, Actor] = {}


@shortcut
def find(scope: Scope) -> Endpoint | None:
    wanted = scope["method"] == "POST" and scope["path"] == "/api/v1/runs" and _token(scope) is not None
    return create_run if wanted else None


def _token(scope: Scope) -> str | None:
    return bearer(header(scope, b"authorization"))


async def create_run(scope: Scope, receive: Receive, send: Send) -> None:
    token, key = _token(scope) or "", header(scope, b"idempotency-key")
    body = await read_body(receive)
    try:
        try:
            accepted = await _accept(_actors.get(token) or await _authenticate(token), body, key)
        except IntegrityError:  # Another process has just used this key, so this is now a replay.
            accepted = await _accept(await _authenticate(token), body, key)
        except Problem as problem:
            if problem.status == 429:
                raise
            accepted = await _accept(await _authenticate(token), body, key)  # The guess may have been stale.
    except Exception as error:
        return await send_problem(send, as_problem(error))
    await send_json(send, 201 if accepted.created else 200, describe(accepted.run))


async def _authenticate(token: str) -> Actor:
    _actors.pop(token, None)
    if len(_actors) >= MAX_REMEMBERED:
        _actors.clear()
    actor = _actors[token] = await in_database(key_actor, token)
    return actor


async def _accept(actor: Actor, body: bytes, key: str | None) -> Accepted:
    data: Any = parse_json(body) if body else {}
    asked = submission(actor, data, source="api", key=key)
    return await writer.submit(accept_many, asked, thread_id=asked.thread_id, size=len(body))
