from django.utils import timezone

from apps.approvals import decide
from apps.approvals.models import Approval
from apps.core import sql
from apps.core.batch import open_batch
from apps.core.duties import duty

PER_PASS = 500
# Prepared, because an idle install asks it every second.
_OVERDUE = "SELECT 1 FROM approvals_approval WHERE decision IS NULL AND expires_at <= $1 ORDER BY expires_at LIMIT 1"


@duty("approvals", every=1, pending=lambda: bool(sql.fetch(_OVERDUE, timezone.now())))
def deny_the_expired() -> None:
    overdue = Approval.objects.filter(decision=None, expires_at__lte=timezone.now())
    for approval in overdue.only("id", "run_id", "thread_id").order_by("expires_at")[:PER_PASS]:
        with open_batch() as batch:
            decide.lock(batch, approval)
