"""Owns an approval's decision. The thread's lock orders an answer, the expiry and the run's end, so one wins."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.models import Role
from apps.approvals.models import Approval, Decision, Reason, Scope
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.hooks import Hook
from apps.core.problems import Problem
from apps.core.text import clip
from apps.runs import state
from apps.runs.finalize import run_finished
from apps.runs.models import Run, WaitingOn

REQUESTED, RESOLVED = "approval.requested", "approval.resolved"
MAX_PENDING = 100
MAX_DETAIL = 64 * 1024
WHY = {
    Reason.EXPIRED: "Nobody answered in time, so it was denied.",
    Reason.POLICY: "The run's policy denied it.",
    Reason.RUN_ENDED: "Its run ended first.",
}

#: Called when an approval starts to wait for a person. Both hooks get the locked run, and may be called under the
#: gateway's restricted role.
approval_requested: Hook[Callable[[Batch, Run, Approval], None]] = Hook()
#: Called once for every approval, also for one that is decided as it is requested.
approval_resolved: Hook[Callable[[Batch, Run, Approval], None]] = Hook()


def request(
    batch: Batch, run: Run, *, title: str, subject: str, payload: dict[str, Any], detail: str = "", tool_id: str = ""
) -> Approval:
    """Ask on behalf of a locked run. The `deny` policy, or an answer for the whole thread, decides it at once."""
    if _pending(run).count() >= MAX_PENDING:
        raise Problem(429, "too_many_approvals", f"A run may have {MAX_PENDING} approvals waiting at a time.")
    seconds = (settings.RUN_LIMITS | run.settings.get("limits", {}))["approval_seconds"]
    shown = {"title": clip(title, 1000), "subject": subject[:200], "detail": _fit(detail), "tool_id": tool_id[:200]}
    approval = Approval.objects.create(
        organization_id=run.organization_id,
        thread_id=run.thread_id,
        run_id=run.id,
        payload=payload,
        expires_at=batch.now + timedelta(seconds=seconds),
        **shown,
    )
    run.translator["approvals"] = True
    batch.update(run)
    state.emit(batch, run, REQUESTED, {"approval_id": str(approval.id), **shown, "expires_at": approval.expires_at})
    standing = Approval.objects.filter(thread_id=run.thread_id, subject=approval.subject, scope=Scope.THREAD)
    if run.ended or run.settings.get("approvals") == "deny":
        resolve(batch, run, approval, Decision.DENY, Reason.RUN_ENDED if run.ended else Reason.POLICY)
    elif earlier := standing.order_by("resolved_at").last():
        resolve(batch, run, approval, str(earlier.decision), Reason.STANDING, by=earlier.decided_by)
    else:
        _show_wait(batch, run)
        for react in approval_requested:
            react(batch, run, approval)
    return approval


def answer(actor: Actor, approval: Approval, *, decision: str, scope: str = Scope.ONCE) -> Approval:
    """The approval as it is afterwards. Raises a 409 `Problem` if it has been decided the other way."""
    actor.require(Role.MEMBER)
    with open_batch() as batch:
        run, approval = lock(batch, Approval.objects.get(id=approval.id, organization_id=actor.organization_id))
        if not approval.decision and run.cancel_requested_at:
            resolve(batch, run, approval, Decision.DENY, Reason.RUN_ENDED)
        elif not approval.decision:
            approval.scope = str(scope)
            resolve(batch, run, approval, decision, Reason.ANSWERED, by=actor.name)
            audit(actor, "approval.answered", approval.id, decision=decision, scope=scope)
            for twin in _pending(run).filter(subject=approval.subject) if scope == Scope.THREAD else ():
                resolve(batch, run, twin, decision, Reason.STANDING, by=actor.name)
        crash_point("approval.before_commit")
        batch.after_commit(lambda: crash_point("approval.after_commit"))
    if approval.decision != decision:
        why = WHY.get(Reason(str(approval.reason))) or f"{approval.decided_by} answered {approval.decision}."
        raise Problem(409, "already_resolved", f"This approval is already decided. {why}", decision=approval.decision)
    return approval


def lock(batch: Batch, approval: Approval) -> tuple[Run, Approval]:
    """Its locked run, and the approval as it is now: denied, if its time is up."""
    run = state.lock_run(batch, Run(id=approval.run_id, thread_id=approval.thread_id))
    approval = Approval.objects.get(id=approval.id)
    if not approval.decision and approval.expires_at <= batch.now:
        resolve(batch, run, approval, Decision.DENY, Reason.EXPIRED)
    return run, approval


def resolve(batch: Batch, run: Run, approval: Approval, decision: str, reason: str, *, by: str | None = None) -> None:
    decided = {"decision": str(decision), "scope": approval.scope, "reason": str(reason), "decided_by": by}
    vars(approval).update(decided, resolved_at=batch.now)
    approval.save(update_fields=[*decided, "resolved_at"])
    state.emit(batch, run, RESOLVED, {"approval_id": str(approval.id), "title": approval.title, **decided})
    _show_wait(batch, run)
    for react in approval_resolved:
        react(batch, run, approval)


@run_finished
def close_with_the_run(batch: Batch, run: Run) -> None:
    for approval in _pending(run) if run.translator.get("approvals") else ():
        resolve(batch, run, approval, Decision.DENY, Reason.RUN_ENDED)


def _pending(run: Run) -> QuerySet[Approval]:
    return Approval.objects.filter(run_id=run.id, decision=None).order_by("id")


def _show_wait(batch: Batch, run: Run) -> None:
    # While the keeper is away the run shows that, and goes back to `was_waiting_on` when it returns.
    away = run.waiting_on == WaitingOn.RECONCILE
    before = run.translator.get("was_waiting_on") if away else run.waiting_on
    now = WaitingOn.APPROVAL.value if _pending(run).exists() else None if before == WaitingOn.APPROVAL else before
    if away:
        run.translator["was_waiting_on"] = now
        batch.update(run)
    else:
        state.wait_on(batch, run, now)


def _fit(detail: str) -> str:
    """Whoever answers must know if they are not seeing all of it."""
    if len(detail) <= MAX_DETAIL:
        return detail
    return f"(Only the start of this long request is shown.)\n{detail}"[:MAX_DETAIL]
