from django.db import transaction

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.commands.accept import Accepted, accept_run_command
from apps.commands.models import Command
from apps.core.problems import Problem
from apps.runs.models import Run


@transaction.atomic
def retry_run(actor: Actor, run: Run) -> Accepted:
    """Ask the same again, as a reply in the same thread. A run has one retry, however often this is called."""
    if not run.ended:
        raise Problem(409, "run_not_ended", "Only a run that has ended can be retried. Cancel it first.")
    sent = {name: value for name, value in Command.objects.get(id=run.id).request.items() if name != "on_busy"}
    request = {
        **sent,
        "prompt": run.prompt,
        "engine": run.settings["engine"],
        "thread_id": str(run.thread_id),
    }
    accepted = accept_run_command(actor, request, source="retry", key=str(run.id))
    if accepted.created:
        audit(actor, "run.retried", run.id)
    return accepted
