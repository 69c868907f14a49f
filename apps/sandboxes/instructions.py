"""What a keeper should be told. It is derived from rows, so any process can say it all again at any time."""

import logging
from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import InterfaceError, OperationalError

from apps.core import sql
from apps.core.hooks import Hook
from apps.core.problems import Problem
from apps.engines.launch import launch
from apps.runs.models import Run
from apps.sandboxes import gateway
from apps.sandboxes.images import image_problem
from apps.sandboxes.keeper.wire import Message
from apps.sandboxes.models import Sandbox, State

#: Adds to a prompt's `features`, `routes` or `env`. To fail the run instead, it raises `Unfit`. It is on the hot
#: path: query only if the run's settings call for it.
prompt_part: Hook[Callable[[Run, dict[str, Any]], None]] = Hook()
#: Messages for a run's keeper features, each with a `feature` key. They are looked for on `wake("sandbox:ID")`.
tell: Hook[Callable[[Run], Iterable[dict[str, Any]]]] = Hook()
_STATE = "SELECT (SELECT state FROM sandboxes_sandbox WHERE id = $1 AND digest = $2)"
_IN_FLIGHT = f"SELECT {sql.columns(Run)} FROM runs_run WHERE thread_id = $1 AND status = 'running' AND sandbox_id = $2"
log = logging.getLogger(__name__)


class Unfit(Exception):
    """The run cannot start, with a failure code and the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.failure = {"code": code, "message": message}


def opening(run: Run) -> Message:
    """The prompt, or a refusal, which a keeper that has already started the run ignores."""
    if run.cancel_requested_at:
        return {"type": "cancel", "run": str(run.id)}
    try:
        return _prompt(run)
    except (OperationalError, InterfaceError):
        raise
    except Unfit as unfit:
        failure = unfit.failure
    except Problem as problem:
        failure = {"code": "engine_error", "message": problem.detail}
    except Exception:
        log.exception("A run could not be prepared", extra={"run_id": run.id, "thread_id": run.thread_id})
        failure = {
            "code": "engine_error",
            "message": "The run could not be prepared. The server's log says why.",
        }
    return {"type": "refuse", "run": str(run.id), "failure": failure}


def _prompt(run: Run) -> Message:
    if problem := image_problem(run):
        raise Unfit("sandbox_unavailable", problem)
    asked = run.settings.get("limits", {})
    prompt = {
        "type": "prompt",
        "run": str(run.id),
        "text": run.prompt,
        "limits": settings.RUN_LIMITS | asked,
        "asked_limits": asked,
        "env": {},
        "features": {},
        **launch(run.organization_id, run.settings["engine"], run.settings.get("model")),
    }
    prompt["tools"] = gateway.catalog(run) if prompt["engine"]["protocol"] == "acp" else []
    for add in prompt_part:
        add(run, prompt)
    return prompt


def due(sandbox: Sandbox, prompted: UUID | None) -> list[Message]:
    """All that stands for this sandbox, but for the prompt that its link has already sent."""
    [(now,)] = sql.fetch(_STATE, sandbox.id, sandbox.digest)
    if now in (None, State.ENDED):
        return [{"type": "refused"}]
    if now == State.STOPPING:
        return [{"type": "stop"}]
    run = next(iter(sql.fetch_models(Run, _IN_FLIGHT, sandbox.thread_id, sandbox.id)), None)
    if not run or now == State.ADOPTING:
        return []
    messages = [opening(run)] if run.id != prompted or run.cancel_requested_at else []
    messages += [{"type": "answer", "run": str(run.id), **answer} for answer in gateway.answers(run)]
    return messages + [{"type": "tell", "run": str(run.id), **told} for find in tell for told in find(run)]
