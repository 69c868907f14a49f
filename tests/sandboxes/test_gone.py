from uuid import uuid4

import pytest

from apps.sandboxes import reconcile
from apps.sandboxes.models import Sandbox


@pytest.mark.parametrize("settle", [reconcile.let_go, reconcile.reconcile])
def test_a_sandbox_whose_thread_was_deleted_since_it_was_seen_is_passed_over(db, settle):
    settle(Sandbox(thread_id=uuid4(), machine="far"))
    assert not Sandbox.objects.exists()
