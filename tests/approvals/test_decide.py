from datetime import timedelta

import pytest

from apps.approvals import decide
from apps.approvals.models import Approval
from apps.commands.accept import accept_run_command
from apps.core.batch import open_batch
from apps.core.problems import Problem
from apps.runs import state
from tests.factories import MemberFactory


@pytest.fixture
def heard(monkeypatch):
    calls = []
    monkeypatch.setattr(decide, "approval_requested", [lambda batch, run, approval: calls.append("requested")])
    monkeypatch.setattr(decide, "approval_resolved", [lambda batch, run, approval: calls.append(approval.reason)])
    return calls


@pytest.fixture
def run(actor):
    return accept_run_command(actor, {"prompt": "true", "engine": "shell"}, source="api").run


def request(run, subject="tool:deploy", **more):
    with open_batch() as batch:
        return decide.request(batch, state.lock_run(batch, run), title="Deploy", subject=subject, payload={}, **more)


def test_a_thread_answer_also_settles_those_waiting_on_the_same_subject(actor, run, heard):
    first, _, other = request(run), request(run), request(run, "edit")
    decide.answer(actor, first, decision="allow", scope="thread")
    assert request(run).decision == "allow"
    assert heard == [*["requested"] * 3, "answered", "standing", "standing"]
    run.refresh_from_db()
    assert (list(Approval.objects.filter(decision=None)), run.waiting_on) == ([other], "approval")


def test_the_deny_policy_decides_without_asking_anybody(actor, heard):
    run = accept_run_command(actor, {"prompt": "true", "engine": "shell", "approvals": "deny"}, source="api").run
    assert (request(run).decision, heard) == ("deny", ["policy"])


def test_a_late_answer_loses_even_if_upkeep_has_not_run(actor, run, heard):
    approval = request(run)
    Approval.objects.update(expires_at=approval.created_at - timedelta(seconds=1))
    with pytest.raises(Problem, match="in time"):
        decide.answer(actor, approval, decision="allow")
    assert (Approval.objects.get().decision, heard) == ("deny", ["requested", "expired"])


def test_a_viewer_sees_but_cannot_answer(api_for, owner, run):
    viewer, approval = api_for(MemberFactory(organization=owner.organization, role="viewer")), request(run)
    assert viewer.get(f"/api/v1/approvals/{approval.id}").json()["status"] == "pending"
    assert viewer.post(f"/api/v1/approvals/{approval.id}", {"decision": "allow"}).status_code == 403


def test_a_request_that_is_cut_says_so_and_their_number_is_bounded(run, monkeypatch):
    monkeypatch.setattr(decide, "MAX_PENDING", 1)
    assert request(run, detail="x" * 100_000).detail.startswith("(Only the start")
    with pytest.raises(Problem, match="waiting at a time"):
        request(run)


def test_an_operator_answers_in_the_admin(client, owner, run):
    approval = request(run)
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    assert "Deploy" in client.get(f"/admin/approvals/approval/{approval.id}/change/").text
    page = client.post("/admin/approvals/approval/", {"action": "deny", "_selected_action": approval.id}, follow=True)
    assert "Denied: 1" in page.text
    assert Approval.objects.get().decided_by == owner.user.username
