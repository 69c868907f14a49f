from django.db.models import QuerySet
from django.utils import timezone

from apps.approvals import decide
from apps.approvals.models import Approval
from apps.core.batch import open_batch
from apps.core.duties import duty

PER_PASS = 500


def _overdue() -> QuerySet[Approval]:
    return Approval.objects.filter(decision=None, expires_at__lte=timezone.now())


@duty("approvals", every=1, pending=lambda: _overdue().exists())
def deny_the_expired() -> None:
    for approval in _overdue().only("id", "run_id", "thread_id").order_by("expires_at")[:PER_PASS]:
        with open_batch() as batch:
            decide.lock(batch, approval)
