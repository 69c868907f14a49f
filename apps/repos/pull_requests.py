"""Opens or updates a thread's one pull request in a repository, through the outbox, while its keeper waits.

GitHub has no idempotency key. So each try looks for the branch's pull request before it makes one, and for the
run's mark in the description before it adds to that.
"""

import re
from datetime import timedelta
from typing import Any

from django.utils import timezone

from apps.core import outbox
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.models import OutboxRow
from apps.core.problems import Problem
from apps.repos.github import Json, PullRequests, Refused, Unavailable
from apps.repos.models import GitCredential, PullRequest
from apps.repos.prompts import branch_of
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes import gateway
from apps.sandboxes.keeper.git.remotes import Remote
from apps.sandboxes.models import GatewayCall

PUBLISHED = "pull_request.published"
#: With the outbox's pauses, about two minutes of a failing API.
MAX_ATTEMPTS = 6
#: GitHub's rate limits are by the hour.
MAX_WAIT = timedelta(minutes=65)
MAX_BODY = 65_536
TEXT = {"type": "string"}


@gateway.tool(
    "_pull_request",
    "Open or update the thread's pull request. With no answer, nothing was pushed.",
    {"repo": {"type": "integer", "minimum": 0}, "base": TEXT, "title": TEXT, "request": TEXT},
    {"answer": TEXT},
)
def _ask(batch: Batch, run: Run, call: GatewayCall) -> Any:
    payload = {"run_id": str(run.id), "call_id": str(call.id), **call.arguments}
    outbox.enqueue(batch, "pull_request", payload, organization_id=run.organization_id, lane=str(run.thread_id))
    return gateway.LATER


@outbox.remote("pull_request")
def _deliver(row: OutboxRow) -> None:
    if not (run := Run.objects.filter(id=row.payload["run_id"]).first()):
        return
    try:
        found = _open_or_update(run, row.payload)
    except Unavailable as error:
        if error.wait and timezone.now() + timedelta(seconds=error.wait) < row.created_at + MAX_WAIT:
            raise outbox.Later(error.wait, str(error)) from None
        if row.attempts < MAX_ATTEMPTS and not error.wait:
            raise
        _give_up(run, row, str(error))
    except Refused as error:
        _give_up(run, row, str(error))
    except (LookupError, TypeError):
        _give_up(run, row, "The host's answer is not that of a GitHub API.")
    else:
        _record(run, row, found)


def _open_or_update(run: Run, asked: Json) -> Json:
    remote, branch = _remote(run, asked), branch_of(run)
    if not (credential := GitCredential.objects.filter(organization_id=run.organization_id, host=remote.host).first()):
        raise Refused(f"No token is stored for {remote.host}.")
    known = PullRequest.objects.filter(thread_id=run.thread_id, repository=remote.identity).first()
    with PullRequests(credential, remote) as github:
        candidates = [github.get(known.number)] if known else github.of_branch(branch)
        ours = (each for each in candidates if known or each["state"] == "open" or _is_of(run, each))
        crash_point("pull_request.before_request")
        if not (found := next(ours, None)):
            found = github.create(title=asked["title"], head=branch, base=asked["base"], body=_section(run, asked))
        elif found["state"] != "open":
            raise Refused(f"{found['html_url']} is closed. Reopen it, or start a new thread.")
        elif "answer" in asked and str(run.id) not in (body := found["body"] or ""):
            longer = f"{body}\n\n---\n\n{_section(run, asked)}"
            if len(longer) <= MAX_BODY:
                github.describe(found["number"], longer)
        crash_point("pull_request.after_request")
    if not re.match("https?://", found["html_url"]):
        raise Refused("The host's answer has no address for the pull request.")
    return {"number": int(found["number"]), "url": found["html_url"]}


def _remote(run: Run, asked: Json) -> Remote:
    return Remote.parse(run.settings["repos"][asked["repo"]]["url"])


def _is_of(run: Run, pull_request: Json) -> bool:
    return str(run.thread_id) in (pull_request["body"] or "")


def _section(run: Run, asked: Json) -> str:
    parts = [f"Requested by {_code(run.creator)} in [UseAgent]({run.url}):"]
    parts.append(_block(asked["request"]))
    if answer := asked.get("answer", "").strip():
        parts += ["The agent's answer:", _block(answer)]
    if verify := run.settings.get("verify"):
        parts += ["This check passed:", _block(verify[:1000])]
    return "\n\n".join(parts)


def _code(text: str) -> str:
    return f"`{' '.join(text.replace('`', ' ').split())}`"


def _block(text: str) -> str:
    """In a fence, text mentions nobody, closes no issue and loads no image."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text.strip()}\n{fence}"


def _record(run: Run, row: OutboxRow, found: Json) -> None:
    """Once for each repository, even if the run has ended meanwhile. The run shows the first."""
    with open_batch() as batch:
        run = state.lock_run(batch, run)
        if found["url"] not in (recorded := run.translator.get("pull_requests", [])):
            place = {"thread_id": run.thread_id, "repository": _remote(run, row.payload).identity}
            facts = {"organization_id": run.organization_id, "branch": branch_of(run), **found}
            _, created = PullRequest.objects.get_or_create(**place, defaults=facts)
            run.translator["pull_requests"] = [*recorded, found["url"]]
            run.pull_request_url = run.pull_request_url or found["url"]
            state.changed(batch, run)
            if created or "answer" in row.payload:
                state.emit(batch, run, PUBLISHED, {**found, "created": created})
        gateway.answer(batch, run, row.payload["call_id"], result=found["url"])
    crash_point("pull_request.after_commit")


def _give_up(run: Run, row: OutboxRow, cause: str) -> None:
    with open_batch() as batch:
        error = Problem(502, "publish_failed", cause)
        gateway.answer(batch, state.lock_run(batch, run), row.payload["call_id"], error=error)
