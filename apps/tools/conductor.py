"""Conductor's worker protocol, under `/conductor/api`. It is served ahead of Django, through the group commit."""

import asyncio
import re
import time
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from django.conf import settings
from django.db import OperationalError

from apps.accounts.actors import Actor
from apps.core import asgi
from apps.core.asgi import Endpoint, Receive, Scope, Send, bearer, header
from apps.core.background import in_database
from apps.core.problems import as_problem, invalid, not_found
from apps.core.rest import parse_json
from apps.core.text import UNSTORABLE
from apps.core.wakeups import hub
from apps.core.writer import LOCK_PATIENCE_SECONDS
from apps.events.log import writer
from apps.tools import pollers
from apps.tools.claim import LOCKED_SECONDS, MAX_COUNT, Claim, Poll, Queue, claim_many
from apps.tools.definitions import require_worker
from apps.tools.fast import authenticate
from apps.tools.models import MAX_LABEL, NAME
from apps.tools.reports import Receipt, Report, read_reports, report_many
from apps.tools.taskdefs import store_taskdefs
from apps.tools.tasks import queue_topic

ROOT = "/conductor/api"
MAX_WAIT_MILLISECONDS = 60_000
#: A report may be this many times the size of its result, since a worker may escape all that is not ASCII.
ESCAPING = 4
TAIL_BYTES = 64 * 1024

# So that an oversized result gets far enough to fail its attempt by name.
asgi.UPLOAD_PATHS.append(rf"{ROOT}/tasks(/update-v2)?/?(\?|$)")


@asgi.shortcut
def conductor(scope: Scope) -> Endpoint | None:
    return _serve if scope["path"].startswith(f"{ROOT}/") else None


async def _serve(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        answer = await _route(scope, receive)
    except Exception as error:
        problem = as_problem(error)
        # These are the fields that Conductor's clients read.
        problem.extra |= {
            "message": problem.detail,
            "error": "INVALID_TOKEN" if problem.status == 401 else problem.code,
        }
        return await asgi.send_problem(send, problem)
    if not isinstance(answer, str | None):
        return await asgi.send_json(send, 200, answer)
    body = (answer or "").encode()
    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(body))] if body else []
    await send({"type": "http.response.start", "status": 200 if body else 204, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _route(scope: Scope, receive: Receive) -> Any:
    route = [scope["method"], *scope["path"].removeprefix(ROOT).strip("/").split("/")]
    if route == ["POST", "token"]:
        match parse_json(await asgi.read_body(receive)):
            case {"keySecret": str(key)}:
                await authenticate(key)
                return {"token": key}
        raise invalid("keySecret", "Give an API key.")
    sent = header(scope, b"x-authorization") or ""
    token = bearer(sent) or sent or bearer(header(scope, b"authorization")) or ""
    actor = await authenticate(token)
    match route:
        case ["GET", "tasks", "poll", "batch", name]:
            return await _long_poll(token, *_read_poll(actor, name, scope), receive)
        case ["GET", "tasks", "poll", name]:
            poll, _ = _read_poll(actor, name, scope)
            return next(iter(await _long_poll(token, replace(poll, count=1), 0, receive)), None)
        case ["POST", "tasks"]:
            return (await _one_report(actor, receive))[0].delivery
        case ["POST", "tasks", "update-v2"]:
            following = (await _one_report(actor, receive))[1].following
            return next(iter((await _claim(following)).tasks), None) if following else None
        case ["POST", "tasks", "reports"]:  # Our own addition: many at once, each with its verdict.
            reports, size = await _read_reports(actor, receive, many=True)
            return [receipt.verdict for receipt in await _submit(reports, size)]
        case ["PUT" | "POST" as method, "metadata", "taskdefs"]:
            await in_database(store_taskdefs, actor, parse_json(await asgi.read_body(receive)), change=method == "PUT")
            return {}
    raise not_found("route in the worker protocol")


def _read_poll(actor: Actor, name: str, scope: Scope) -> tuple[Poll, float]:
    if not re.fullmatch(NAME, name):
        raise invalid("tasktype", "No tool can have this name.")
    require_worker(actor, name)
    query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
    for field in ("workerid", "domain", "pollId"):
        if len(query.get(field, "")) > MAX_LABEL or UNSTORABLE.search(query.get(field, "")):
            raise invalid(field, f"At most {MAX_LABEL} characters of text.")
    for field in ("count", "timeout"):
        if not re.fullmatch("[0-9]{1,12}", query.get(field, "0")):
            raise invalid(field, "It must be a whole number.")
    poll = Poll(
        Queue(actor.organization_id, name, query.get("domain", "").strip()),
        worker=query.get("workerid") or "unnamed",
        count=min(max(int(query.get("count", 1)), 1), MAX_COUNT),
        id=query.get("pollId", ""),
        again=query.get("again") == "true" and "pollId" in query,
    )
    return poll, min(int(query.get("timeout", 100)), MAX_WAIT_MILLISECONDS) / 1000


def _claim(poll: Poll) -> asyncio.Future[Claim]:
    return writer.submit(claim_many, poll, thread_id=None, size=0)


async def _long_poll(token: str, poll: Poll, seconds: float, receive: Receive) -> list[dict[str, Any]]:
    """No task is taken for a worker that has hung up, or whose key was revoked while it waited."""
    deadline = time.monotonic() + seconds
    await asgi.read_body(receive)
    with pollers.polling(poll.queue, poll.worker), hub.alarm(queue_topic(*poll.queue)) as alarm:
        gone = asyncio.ensure_future(receive())
        gone.add_done_callback(alarm.ring)
        try:
            while not gone.done():
                claim, left = await _claim(poll), deadline - time.monotonic()
                if claim.tasks or left <= 0:
                    return claim.tasks
                await alarm.wait(min(claim.pause, left))
                if time.monotonic() >= deadline:
                    break
                require_worker(await authenticate(token), poll.queue.name)
        finally:
            gone.cancel()
    return []


async def _read_reports(actor: Actor, receive: Receive, *, many: bool) -> tuple[list[Report], int]:
    """Of a body that is too large, only the start and the end are kept, since one of them names the attempt."""
    body, size, most = bytearray(), 0, ESCAPING * settings.MAX_REQUEST_BYTES
    while True:
        message = await receive()
        body += message.get("body", b"")
        size += len(message.get("body", b""))
        if size > most:
            del body[TAIL_BYTES:-TAIL_BYTES]
        if not message.get("more_body"):
            return read_reports(actor, bytes(body), whole=size <= most, many=many), size


async def _one_report(actor: Actor, receive: Receive) -> tuple[Report, Receipt]:
    reports, size = await _read_reports(actor, receive, many=False)
    [receipt] = await _submit(reports, size)
    if receipt.verdict == "unknown":
        raise not_found("task")
    return reports[0], receipt


async def _submit(reports: list[Report], size: int) -> list[Receipt]:
    receipts, deadline = [Receipt("locked")] * len(reports), time.monotonic() + LOCK_PATIENCE_SECONDS
    while todo := [index for index, receipt in enumerate(receipts) if receipt.verdict == "locked"]:
        if time.monotonic() > deadline:
            raise OperationalError("A task stayed locked.")
        steps = [writer.submit(report_many, reports[i], thread_id=None, size=size // len(reports)) for i in todo]
        for index, receipt in zip(todo, await asyncio.gather(*steps), strict=True):
            receipts[index] = receipt
        if Receipt("locked") in receipts:
            await asyncio.sleep(LOCKED_SECONDS)
    return receipts
