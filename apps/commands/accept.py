"""The one door. Every run, from whatever source, is accepted here."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from django.db import IntegrityError

from apps.accounts.actors import STANDS, Actor, bad_key
from apps.accounts.models import Role
from apps.commands import quota
from apps.commands.cancel import cancel_thread
from apps.commands.dispatch import dispatch, note_pause
from apps.commands.models import Command
from apps.commands.requests import heritable, read_request, settle
from apps.core import kinds, sql
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.hooks import Hook
from apps.core.problems import Problem, invalid, not_found
from apps.core.text import UNSTORABLE, clip, headline
from apps.engines.launch import launch
from apps.events import log
from apps.events.models import Thread
from apps.runs import state
from apps.runs.models import Run

MAX_KEY_LENGTH = 255
PROMPT_IN_EVENT = 64 * 1024
#: The organization, the source and the idempotency key.
Identity = tuple[UUID, str, str | None]

#: Checks a new run's settings, and may complete them. It refuses by raising a `Problem`, and must write nothing.
#: The thread is None for a first run. It is on the hot path: query only if the settings call for it.
admit: Hook[Callable[[Batch, Actor, dict[str, Any], Thread | None], None]] = Hook()
#: Called in the transaction that accepts a run, before it is dispatched.
run_accepted: Hook[Callable[[Batch, Actor, Run], None]] = Hook()

# All that an accept reads, in one round trip. It gives a row for each submission, in order.
_FACTS = f"""
    SELECT {STANDS}, owner.paused, owner.default_engine, command.id, command.fingerprint
    FROM json_to_recordset($1)
        asked(place int, organization_id uuid, source text, key text, member_id uuid, key_id uuid, role text)
    JOIN accounts_organization owner ON owner.id = asked.organization_id
    LEFT JOIN LATERAL (
        SELECT id, fingerprint FROM commands_command
        WHERE organization_id = asked.organization_id AND source = asked.source AND key = asked.key LIMIT 1
    ) command ON true
    ORDER BY place
"""


@dataclass(frozen=True, slots=True)
class Submission:
    actor: Actor
    request: dict[str, Any]
    source: str
    key: str | None
    fingerprint: str
    thread_id: UUID | None

    @property
    def identity(self) -> Identity:
        return self.actor.organization_id, self.source, self.key


@dataclass(frozen=True, slots=True)
class Accepted:
    run: Run
    created: bool


def submission(actor: Actor, data: Any, *, source: str, key: str | None = None) -> Submission:
    """Check all that can be checked without the database."""
    actor.require(Role.MEMBER)
    if key is not None and (not 0 < len(key) <= MAX_KEY_LENGTH or UNSTORABLE.search(key)):
        raise invalid("Idempotency-Key", f"A key has 1 to {MAX_KEY_LENGTH} characters of text.")
    request = read_request(data)
    # Other sources derive their keys from the occasion, such as a Slack message, so a key alone decides.
    compared = key and source == "api"
    fingerprint = hashlib.sha256(msgspec.json.encode(request, order="sorted")).hexdigest() if compared else ""
    thread_id = UUID(request["thread_id"]) if "thread_id" in request else None
    return Submission(actor, request, source, key, fingerprint, thread_id)


def accept_run_command(
    actor: Actor, data: Any, *, source: str, key: str | None = None, batch: Batch | None = None
) -> Accepted:
    """Accept one run, in the caller's batch or else in its own. Raises a `Problem` if it is refused."""
    asked = submission(actor, data, source=source, key=key)

    def alone() -> Accepted | Problem:
        with open_batch() as own:
            return accept_many(own, [asked])[0]

    if batch:
        answer = accept_many(batch, [asked])[0]
    else:
        try:
            answer = alone()
        except IntegrityError:  # Another process has just used this key, so this is now a replay.
            answer = alone()
    if isinstance(answer, Problem):
        raise answer
    return answer


def accept_many(batch: Batch, submissions: list[Submission]) -> list[Accepted | Problem]:
    log.lock_threads(batch, [each.thread_id for each in submissions if each.thread_id])
    known: dict[Identity, tuple[UUID, str]] = batch.memo("keys", dict)
    answers: list[Accepted | Problem] = []
    for each, (stands, paused, default_engine, *earlier) in zip(submissions, _facts(submissions), strict=True):
        note_pause(batch, each.actor.organization_id, paused)
        if earlier[0]:
            known[each.identity] = tuple(earlier)
        try:
            if not stands:
                raise bad_key()
            if each.identity in known:
                answers.append(_replay(batch, each, *known[each.identity]))
                continue
            thread, settled = _admit(batch, each, default_engine)
        except Problem as problem:
            answers.append(problem)
            continue
        run = _create(batch, each, thread, settled)
        if each.key:
            known[each.identity] = (run.id, each.fingerprint)
        answers.append(Accepted(run, created=True))
    crash_point("accept.before_commit")
    batch.after_commit(lambda: crash_point("accept.after_commit"))
    return answers


def _facts(submissions: list[Submission]) -> list[tuple[Any, ...]]:
    names = ("place", "organization_id", "source", "key", "member_id", "key_id", "role")
    rows = ((n, *s.identity, s.actor.member_id, s.actor.key_id, s.actor.role) for n, s in enumerate(submissions))
    return sql.fetch(_FACTS, msgspec.json.encode([dict(zip(names, row, strict=True)) for row in rows]).decode())


def _replay(batch: Batch, asked: Submission, run_id: UUID, fingerprint: str) -> Accepted:
    if fingerprint != asked.fingerprint:
        detail = "This idempotency key was used for a different request. Use a new key for a new run."
        raise Problem(409, "idempotency_key_reused", detail)
    if run := state.peek(batch, run_id):
        return Accepted(run, created=False)
    raise Problem(410, "run_deleted", "This idempotency key belongs to a run that has been deleted.")


def _admit(batch: Batch, asked: Submission, default_engine: str) -> tuple[Thread | None, dict[str, Any]]:
    actor, thread = asked.actor, None
    if asked.thread_id:
        thread = log.held_threads(batch).get(asked.thread_id)
        if not thread or thread.organization_id != actor.organization_id:
            raise not_found("thread")
        if asked.request.get("on_busy") == "reject" and state.next_in_line(batch, thread):
            raise Problem(409, "thread_busy", "The thread has a run that has not ended.")
    settled = settle(asked.request, thread.settings if thread else {})
    if not settled.setdefault("engine", default_engine):
        fix = "Name an engine, or set a default with `useagent connect PROVIDER`. `shell` needs no key."
        raise invalid("engine", fix, code="no_engine")
    choice = (actor.organization_id, settled["engine"], settled.get("model"))
    batch.memo(("launch", *choice), lambda: launch(*choice))
    for check in admit:
        check(batch, actor, settled, thread)
    quota.take_place(batch, actor.organization_id)
    return thread, settled


def _create(batch: Batch, asked: Submission, thread: Thread | None, settled: dict[str, Any]) -> Run:
    actor, prompt = asked.actor, asked.request["prompt"]
    owned = {"organization_id": actor.organization_id, "created_at": batch.now}
    if not thread:
        title = headline(prompt, 120)
        thread = sql.build(Thread, title=title, creator=actor.name, active_at=batch.now, **owned)
        log.create_thread(batch, thread)
    elif asked.request.get("on_busy") == "interrupt":
        cancel_thread(batch, thread)
    thread.settings, thread.active_at = heritable(settled), batch.now
    run = sql.build(
        Run,
        thread_id=thread.id,
        position=thread.cursor + 1,
        member_id=actor.member_id,
        creator=actor.name,
        lane=actor.key_id or actor.member_id or actor.organization_id,
        prompt=prompt,
        settings=settled,
        metadata=asked.request.get("metadata", {}),
        **owned,
    )
    state.enqueue(batch, thread, run)
    sent = {name: value for name, value in asked.request.items() if name != "prompt"}
    said = {"source": asked.source, "key": asked.key, "fingerprint": asked.fingerprint, "request": sent}
    batch.insert_row(Command, {"id": run.id, **owned, **said})
    shown = {"prompt": clip(prompt, PROMPT_IN_EVENT), "creator": actor.name, "source": asked.source}
    state.emit(batch, run, kinds.RUN_ACCEPTED, {**shown, "engine": settled["engine"]})
    for react in run_accepted:
        react(batch, actor, run)
    dispatch(batch, thread)
    return run
