"""Looks into sandboxes that have no live link, until each is back, adopted, or failed by name."""

import time
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.commands.dispatch import dispatch
from apps.core import kinds, sql
from apps.core.batch import Batch, open_batch
from apps.core.crash import crash_point
from apps.core.duties import duty
from apps.runs import state
from apps.runs.finalize import fail, finalize
from apps.runs.models import Run, Status, WaitingOn
from apps.sandboxes import lifecycle
from apps.sandboxes.models import STANDING, Sandbox, State, Workspace
from apps.sandboxes.providers import provider
from apps.sandboxes.providers.base import Health

LONGEST_PAUSE = 15
MAX_DISPATCHES = 3
MAX_REPLAYS = 5
#: Another machine's sandbox is left to that machine unless it is this late.
COURTESY = timedelta(seconds=5)
#: A run fails by deadline only if we were probing just before, and so were there to be dialled.
ATTENTIVE = timedelta(seconds=10)
#: A container or a pod may take this long to dial in, with nothing wrong.
ORDINARY_START = timedelta(seconds=30)


def _due() -> QuerySet[Sandbox]:
    now = timezone.now()
    ours = Q(machine=provider().machine, next_probe_at__lte=now)
    return Sandbox.objects.filter(ours | Q(next_probe_at__lte=now - COURTESY), state__in=STANDING)


@duty("reconcile", every=0.5, pending=sql.any_of(_due))
def reconcile_due() -> None:
    for sandbox in _due().order_by("next_probe_at")[:100]:
        reconcile(sandbox)


def recover_at_boot() -> None:
    """Settle the keepers that died while the backend was away. Live ones get time to dial in."""
    ours = Sandbox.objects.filter(machine=provider().machine, state__in=STANDING)
    soon = timezone.now() + 3 * lifecycle.FIRST_PROBE
    Sandbox.objects.filter(state__in=STANDING, next_probe_at__lt=soon).update(next_probe_at=soon, last_probe_at=None)
    for sandbox in ours.exclude(state=State.STARTING):
        if provider().probe(sandbox) in (Health.DEAD, Health.GONE):
            reconcile(sandbox)


def reconcile(seen: Sandbox) -> None:
    ours = seen.machine == provider().machine
    health = provider().probe(seen) if ours else Health.UNKNOWN
    if ours and health == Health.ALIVE and (seen.state == State.STOPPING or _overdue(seen)):
        health = _kill(seen)
    crash_point("reconcile.after_probe")
    with suppress(ObjectDoesNotExist), open_batch() as batch:  # Its thread may have been deleted or paused meanwhile.
        sandbox = lifecycle.lock(batch, seen)
        # It has dialled in, or somebody else has dealt with it, since the probe.
        if (sandbox.state, sandbox.next_probe_at) != (seen.state, seen.next_probe_at):
            return
        run = lifecycle.run_in(batch, sandbox)
        if health in (Health.DEAD, Health.GONE):
            _bury(batch, sandbox, run, health)
        elif _overdue(sandbox):
            _give_up(batch, sandbox, run)
        else:
            _try_again(batch, sandbox, run, health)


def let_go(seen: Sandbox) -> None:
    """Its keeper reports that its sandbox is dead and that it has nothing more to send."""
    with suppress(ObjectDoesNotExist), open_batch() as batch:
        sandbox = lifecycle.lock(batch, seen)
        if sandbox.state in (State.ADOPTING, State.STOPPING):
            run = lifecycle.run_in(batch, sandbox)
            # The journal was intact, and its first frame would have been the started mark.
            _settle(batch, sandbox, run, started=bool(run and run.watermark))


def _deadline(sandbox: Sandbox) -> float:
    """Seconds that are left."""
    waited = timezone.now() - sandbox.unanswered_since if sandbox.unanswered_since else timedelta()
    return settings.RECOVERY_DEADLINE - waited.total_seconds()


def _overdue(sandbox: Sandbox) -> bool:
    attentive = sandbox.last_probe_at is not None and timezone.now() - sandbox.last_probe_at < ATTENTIVE
    return attentive and _deadline(sandbox) <= 0


def _kill(sandbox: Sandbox) -> Health:
    provider().kill(sandbox)
    patience = time.monotonic() + 2
    while (health := provider().probe(sandbox)) == Health.ALIVE and time.monotonic() < patience:
        time.sleep(0.02)
    return health


def _try_again(batch: Batch, sandbox: Sandbox, run: Run | None, health: Health) -> None:
    left = _deadline(sandbox)
    # Past the deadline, keepers get a moment to dial in. Before it, the last probe comes just ahead of it.
    pause = min(2 ** min(sandbox.probes, 4), LONGEST_PAUSE, max(left - 1, 1) if left > 0 else 3)
    Sandbox.objects.filter(id=sandbox.id).update(
        probes=sandbox.probes + 1,
        last_probe_at=batch.now,
        next_probe_at=batch.now + timedelta(seconds=pause),
        unanswered_since=sandbox.unanswered_since or batch.now,
    )
    if run and (sandbox.state != State.STARTING or batch.now - sandbox.created_at > ORDINARY_START):
        _heartbeat(batch, sandbox, run, health)


def _heartbeat(batch: Batch, sandbox: Sandbox, run: Run, health: Health) -> None:
    if run.waiting_on != WaitingOn.RECONCILE:
        run.translator["was_waiting_on"] = run.waiting_on
        state.wait_on(batch, run, WaitingOn.RECONCILE.value)
    found = {
        "probe": sandbox.probes + 1,
        "keeper": health.value,
        "seconds_left": max(0, round(_deadline(sandbox))),
    }
    state.emit(batch, run, kinds.RUN_RECONCILING, found)


def _bury(batch: Batch, sandbox: Sandbox, run: Run | None, health: Health) -> None:
    if run and sandbox.linked_at and health == Health.DEAD and sandbox.replays < MAX_REPLAYS:
        if _overdue(sandbox):
            Sandbox.objects.filter(id=sandbox.id).update(reason="recovery_deadline", unanswered_since=None)
        _heartbeat(batch, sandbox, run, health)
        replay = lifecycle.begin_adoption(batch, sandbox)
        batch.after_commit(lambda: lifecycle.launch(replay))
    else:
        _settle(batch, sandbox, run, started=sandbox.linked_at is not None)


def _settle(batch: Batch, sandbox: Sandbox, run: Run | None, *, started: bool) -> None:
    """End a generation whose keeper is dead, and whose journal has nothing more to give."""
    said = provider().last_words(sandbox) if run and sandbox.machine == provider().machine else ""
    lifecycle.end(batch, sandbox, "its keeper died")
    if not run:
        return
    if run.cancel_requested_at:
        finalize(batch, run, Status.CANCELLED)
    elif sandbox.reason == "recovery_deadline":
        fail(batch, run, "recovery_deadline", _too_long())
    elif started:
        fail(
            batch,
            run,
            "sandbox_lost",
            f"The sandbox died during the run. The output so far is kept; reply to go on. {said}".strip(),
        )
    elif run.dispatches >= MAX_DISPATCHES:
        fail(
            batch,
            run,
            "sandbox_unavailable",
            f"No sandbox would start in {MAX_DISPATCHES} tries. {said or sandbox.reason}".strip(),
        )
    else:
        state.requeue(batch, run)
        dispatch(batch, state.thread_of(batch, run))


def _give_up(batch: Batch, sandbox: Sandbox, run: Run | None) -> None:
    """Its death cannot be confirmed. If it ever dials in, it is refused, and kills its sandbox."""
    lifecycle.end(batch, sandbox, "recovery_deadline")
    Workspace.objects.filter(id=sandbox.workspace_id).update(abandoned=True)
    if run:
        message = "The sandbox may still be running, so the thread's next run starts from its checkpoint, if any."
        state.emit(batch, run, kinds.WARNING, {"code": "workspace_abandoned", "message": message})
        fail(batch, run, "recovery_deadline", _too_long())


def _too_long() -> str:
    return f"The sandbox did not answer for {settings.RECOVERY_DEADLINE:g} seconds. The output so far is kept."
