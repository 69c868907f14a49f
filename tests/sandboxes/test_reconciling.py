"""When a run shows as reconciling, and when it stops."""

from datetime import timedelta

from django.utils import timezone

from apps.commands.accept import accept_run_command
from apps.core.batch import open_batch
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes import lifecycle
from apps.sandboxes.models import Sandbox
from apps.sandboxes.reconcile import reconcile
from tests.tools import query
from useagent.journeys.stack import until


def test_a_slow_start_is_not_a_recovery_until_it_is_too_slow(actor):
    with open_batch() as batch:
        run = accept_run_command(actor, {"prompt": "true", "engine": "shell"}, source="api", batch=batch).run
        lifecycle.create(batch, state.thread_of(batch, run), run)
    shown = []
    for age in (5, 40):
        Sandbox.objects.update(machine="far", created_at=timezone.now() - timedelta(seconds=age))
        reconcile(Sandbox.objects.get())
        shown.append(Run.objects.get().waiting_on)
    assert shown == [None, "reconcile"]


def test_a_link_that_outlives_its_lease_gives_the_run_back_what_it_waited_on(stack, user):
    run = user.submit("echo allowed", approvals="ask")
    user.event(run, "approval.requested")

    def lease_ran_out():
        query(stack, "UPDATE sandboxes_sandbox SET next_probe_at = now() WHERE thread_id = %s", run["thread_id"])
        return user.events(run, "run.reconciling")

    until(lease_ran_out)
    until(lambda: user.get(f"/runs/{run['id']}")["waiting_on"] == "approval")
    user.post(f"/runs/{run['id']}/cancel")
