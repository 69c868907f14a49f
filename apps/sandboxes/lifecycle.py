"""Owns a sandbox's `state`. Lock its thread first, and then its row: `lock` does both."""

import logging
from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.tokens import digest, new_token
from apps.commands.cancel import cancel
from apps.commands.dispatch import dispatch
from apps.core import sql
from apps.core.batch import Batch, open_batch
from apps.core.ids import new_id
from apps.core.text import clip
from apps.events import log
from apps.events.models import Thread
from apps.runs import state
from apps.runs.models import Run, WaitingOn
from apps.sandboxes.images import allowed_image
from apps.sandboxes.models import STANDING, Sandbox, State, Workspace
from apps.sandboxes.providers import provider
from apps.sandboxes.providers.base import Start

#: A link is taken to be alive for this long after its last sign of life. Keepers give one every 2 s.
LINK_LEASE = timedelta(seconds=6)
FIRST_PROBE = timedelta(seconds=1)
# Prepared, because every keeper dials in at once after a restart.
_THREAD_OF_TOKEN = "SELECT thread_id FROM sandboxes_sandbox WHERE digest = $1 AND state <> 'ended'"
_ATTACH = f"""
    UPDATE sandboxes_sandbox SET link_id = $2, linked_at = coalesce(linked_at, $3), next_probe_at = $4,
        unanswered_since = NULL, probes = 0, state = CASE state WHEN 'starting' THEN 'live' ELSE state END
    WHERE digest = $1 AND state <> 'ended' RETURNING {sql.columns(Sandbox)}
"""
logger = logging.getLogger(__name__)


def lock(batch: Batch, sandbox: Sandbox) -> Sandbox:
    log.lock_thread(batch, sandbox.thread_id)
    return Sandbox.objects.select_for_update(no_key=True).get(id=sandbox.id)


def run_in(batch: Batch, sandbox: Sandbox) -> Run | None:
    """The run that a locked sandbox has in flight."""
    run = state.next_in_line(batch, log.lock_thread(batch, sandbox.thread_id))
    return run if run and run.sandbox_id == sandbox.id else None


def live_workspace(thread_id: UUID) -> Workspace | None:
    return Workspace.objects.filter(thread_id=thread_id, abandoned=False).first()


def create(batch: Batch, thread: Thread, run: Run) -> Start:
    """A new generation for a locked thread. The caller starts it after the commit."""
    owned = {"organization_id": thread.organization_id, "thread_id": thread.id, "machine": provider().machine}
    workspace = live_workspace(thread.id) or Workspace.objects.create(**owned)
    sandbox, token = _generation(batch, workspace, run, State.STARTING)
    thread.sandbox_id = sandbox.id
    dispatch(batch, thread)
    return Start(sandbox, token, inherits=run.position > 1 or "checkpoint" in run.settings)


def create_saver(batch: Batch, workspace: Workspace) -> Start:
    """A generation that only packs a locked thread's workspace. While it stands, no other can change the files."""
    last = Run.objects.filter(thread_id=workspace.thread_id).latest("position")
    return Start(*_generation(batch, workspace, last, State.SAVING), job="save")


def _generation(batch: Batch, workspace: Workspace, run: Run, initial: State) -> tuple[Sandbox, str]:
    token = new_token()
    sandbox = Sandbox.objects.create(
        organization_id=workspace.organization_id,
        thread_id=workspace.thread_id,
        workspace=workspace,
        machine=workspace.machine,
        state=initial,
        image=allowed_image(run),
        member_id=run.member_id,
        lane=run.lane,
        digest=digest(token),
        next_probe_at=batch.now + 3 * FIRST_PROBE,
    )
    return sandbox, token


def launch(start: Start) -> None:
    try:
        provider().start(start)
    except Exception as error:  # Its first probe will find it dead, and give its run another.
        logger.warning("A sandbox did not start: %r", error, extra=start.sandbox.log_fields)
        Sandbox.objects.filter(id=start.sandbox.id, reason="").update(reason=clip(str(error), 500))


def attach(token: str) -> Sandbox | None:
    """Record a keeper's new link. None means that its token is unknown or revoked."""
    if not (seen := sql.fetch(_THREAD_OF_TOKEN, digest(token))):
        return None
    with open_batch() as batch:
        log.lock_threads(batch, [seen[0][0]])  # If it has just been deleted, its sandbox has ended.
        for sandbox in sql.fetch_models(Sandbox, _ATTACH, digest(token), new_id(), batch.now, batch.now + LINK_LEASE):
            _end_reconciling(batch, sandbox)
            return sandbox
    return None


def _end_reconciling(batch: Batch, sandbox: Sandbox) -> None:
    if (run := run_in(batch, sandbox)) and run.waiting_on == WaitingOn.RECONCILE:
        state.wait_on(batch, run, run.translator.pop("was_waiting_on", None))


def detach(sandbox: Sandbox) -> None:
    linked = Sandbox.objects.filter(id=sandbox.id, link_id=sandbox.link_id)
    linked.update(link_id=None, next_probe_at=timezone.now() + FIRST_PROBE)


def renew(link_ids: list[UUID]) -> None:
    """It waits for no lock. A link can outlive a pause that outlasts its lease, so some may have been probed."""
    linked = Sandbox.objects.filter(state__in=STANDING, link_id__in=link_ids)
    with open_batch() as batch:
        probed = {sandbox.thread_id: sandbox for sandbox in linked.exclude(probes=0)}
        back = log.lock_threads(batch, probed, skip_locked=True)
        free = linked.filter(Q(probes=0) | Q(thread_id__in=back)).select_for_update(no_key=True, skip_locked=True)
        alive = {"next_probe_at": batch.now + LINK_LEASE, "unanswered_since": None, "probes": 0}
        Sandbox.objects.filter(id__in=free.values("id")).update(**alive)
        for thread_id in back:
            _end_reconciling(batch, probed[thread_id])


def withdraw(batch: Batch, sandbox: Sandbox) -> None:
    """Send no more runs to a locked sandbox."""
    thread = log.lock_thread(batch, sandbox.thread_id)
    if thread.sandbox_id == sandbox.id:
        thread.sandbox_id = None
        batch.update(thread)


def stop(batch: Batch, sandbox: Sandbox, reason: str) -> None:
    """Ask a locked sandbox with no run in flight to exit."""
    withdraw(batch, sandbox)
    if sandbox.state in (State.STARTING, State.LIVE):
        Sandbox.objects.filter(id=sandbox.id).update(state=State.STOPPING, reason=reason)
        batch.wake(f"sandbox:{sandbox.id}")


def begin_adoption(batch: Batch, sandbox: Sandbox) -> Start:
    """For a keeper that replays a dead one's journal."""
    withdraw(batch, sandbox)
    token = new_token()
    sandbox.replays += 1
    changes = {"state": State.ADOPTING, "digest": digest(token), "replays": sandbox.replays}
    Sandbox.objects.filter(id=sandbox.id).update(link_id=None, next_probe_at=batch.now + FIRST_PROBE, **changes)
    return Start(sandbox, token, job="replay")


def end(batch: Batch, sandbox: Sandbox, reason: str) -> None:
    """Revoke a locked sandbox's token, and free its place. Its run, if it has one, is the caller's to settle."""
    withdraw(batch, sandbox)
    ended = {"state": State.ENDED, "reason": sandbox.reason or reason, "ended_at": batch.now, "link_id": None}
    Sandbox.objects.filter(id=sandbox.id, state__in=STANDING).update(**ended)
    batch.wake(f"sandbox:{sandbox.id}")
    batch.wake("capacity")
    batch.wake("duty:sweep")


def discard(batch: Batch, workspaces: QuerySet[Workspace]) -> None:
    """Have the workspaces of a locked thread removed from their machines' disks."""
    workspaces.update(abandoned=True, discarded=True)
    batch.wake("duty:sweep")


def stop_sandbox(actor: Actor, sandbox: Sandbox) -> None:
    """Cancel its run, if it has one, and stop it. The workspace stays."""
    with open_batch() as batch:
        sandbox = lock(batch, sandbox)
        withdraw(batch, sandbox)
        if run := run_in(batch, sandbox):
            cancel(batch, run)
        else:
            stop(batch, sandbox, f"stopped by {actor.name}")
        audit(actor, "sandbox.stopped", sandbox)
