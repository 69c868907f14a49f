import html
import re

import pytest

from apps.accounts.actors import key_actor
from apps.accounts.admin_base import admin_url
from apps.accounts.models import ApiKey, AuditEntry, Invite
from apps.commands.accept import accept_run_command
from apps.core.models import OutboxRow
from apps.core.problems import Problem
from apps.runs.models import Run
from tests import factories

RUNS = "/admin/runs/run/"


def submit(actor, prompt="true"):
    return accept_run_command(actor, {"prompt": prompt, "engine": "shell"}, source="api").run


def act(client, address, action, *rows, **more):
    chosen = {"action": action, "index": 0, "_selected_action": [row.pk for row in rows], **more}
    return client.post(address, chosen, follow=True)


def trail():
    return list(AuditEntry.objects.order_by("id").values_list("action", flat=True))


def shown_once(response):
    return html.unescape(re.search('id="secret">(.*)</pre>', response.text)[1])


def test_a_form_sent_twice_starts_one_run_and_an_edited_one_another(owner, as_owner):
    asked = {"organization": owner.organization_id, "prompt": "a\r\nb", "engine": "shell", "key": "k"}
    first, again = as_owner.post(f"{RUNS}add/", asked), as_owner.post(f"{RUNS}add/", asked)
    assert first.url == again.url == admin_url(Run.objects.get(prompt="a\nb"))
    assert as_owner.post(f"{RUNS}add/", {**asked, "prompt": "c"}).url != first.url
    assert trail() == ["run.started"] * 2


def test_a_refused_run_says_why_and_keeps_the_prompt(owner, as_owner):
    asked = {"organization": owner.organization_id, "prompt": "my long prompt", "engine": "nonesuch", "key": "k"}
    refused = as_owner.post(f"{RUNS}add/", asked)
    assert "my long prompt" in refused.text
    assert "nonesuch" in str(refused.context["form"].non_field_errors())
    elsewhere = {**asked, "engine": "shell", "organization": factories.OrganizationFactory().id}
    assert "organization" in as_owner.post(f"{RUNS}add/", elsewhere).context["form"].errors
    assert not Run.objects.exists()


def test_a_superuser_starts_a_run_where_they_are_no_member(owner, as_superuser):
    asked = {"organization": owner.organization_id, "prompt": "true", "engine": "shell", "key": "k"}
    assert as_superuser.post(f"{RUNS}add/", asked, follow=True).context["run"].organization == owner.organization


def test_cancel_retry_and_recanonicalize_from_the_runs_own_page(actor, as_owner):
    run = submit(actor)
    page = act(as_owner, RUNS, "cancel", run, _from_row="")
    assert page.redirect_chain == [(admin_url(run), 302)]
    assert page.context["run"].status == "cancelled"
    assert [name for name, _ in page.context["row_actions"]] == ["retry", "recanonicalize"]
    act(as_owner, RUNS, "retry", run)
    act(as_owner, RUNS, "recanonicalize", run)
    assert Run.objects.filter(thread_id=run.thread_id).count() == 2
    assert OutboxRow.objects.filter(kind="canonicalize").count() == 2
    assert trail() == ["run.cancelled", "run.retried", "run.recanonicalized"]
    assert "Nothing was done" in act(as_owner, RUNS, "cancel", run).text


def test_cancelling_all_that_match_spares_the_rest(actor, as_owner):
    doomed, spared = [submit(actor, "doomed") for _ in range(60)], submit(actor)
    assert "Cancelled: 60." in act(as_owner, f"{RUNS}?q=doomed", "cancel", doomed[0], select_across=1).text
    assert list(Run.objects.filter(status="queued")) == [spared]


def test_runs_are_found_by_id_thread_or_what_they_wait_on(actor, as_owner):
    run, other = submit(actor), submit(actor)
    act(as_owner, RUNS, "cancel", other)
    for query in (f"q=+{str(run.id).upper()}", f"q={run.thread_id}", "waiting_on=capacity"):
        assert list(as_owner.get(f"{RUNS}?{query}").context["cl"].result_list) == [run]


@pytest.mark.parametrize("query", ["show=other", "show=events&after=-1", f"show=frames&after={10**30}"])
def test_a_run_page_refuses_a_bad_address(actor, as_owner, query):
    assert as_owner.get(f"{admin_url(submit(actor))}?{query}").status_code == 404


def test_pause_and_resume(owner, as_owner):
    act(as_owner, "/admin/accounts/organization/", "pause", owner.organization)
    assert "Dispatch is paused" in as_owner.get("/admin/").text
    act(as_owner, "/admin/accounts/organization/", "resume", owner.organization)
    assert "Dispatch is paused" not in as_owner.get("/admin/").text
    assert trail() == ["dispatch.paused", "dispatch.resumed"]


def test_dead_outbox_rows_are_retried(owner, as_owner):
    row = OutboxRow.objects.create(organization_id=owner.organization_id, kind="k", payload={}, dead=True, attempts=9)
    act(as_owner, "/admin/core/outboxrow/", "retry", row)
    assert list(OutboxRow.objects.values_list("dead", "attempts")) == [(False, 0)]
    assert trail() == ["outbox.retried"]


def test_an_invitation_works_until_it_is_withdrawn(owner, as_owner, client):
    made = as_owner.post("/admin/accounts/invite/add/", {"organization": owner.organization_id, "role": "viewer"})
    assert "viewer role" in client.get(shown_once(made)).text
    act(as_owner, "/admin/accounts/invite/", "withdraw", Invite.objects.get())
    assert client.get(shown_once(made)).status_code == 410
    assert trail() == ["member.invited", "invite.withdrawn"]


def test_a_key_is_shown_once_and_works_until_it_is_revoked(owner, as_owner):
    asked = {"organization": owner.organization_id, "name": "Prometheus", "days": 30, "scopes": " metrics, b;"}
    made = as_owner.post("/admin/accounts/apikey/add/", asked)
    assert "no-store" in made["Cache-Control"]
    assert key_actor(shown_once(made)).scopes == ("metrics", "b")
    assert shown_once(made) not in as_owner.get(admin_url(ApiKey.objects.get())).text
    act(as_owner, "/admin/accounts/apikey/", "revoke", ApiKey.objects.get())
    with pytest.raises(Problem):
        key_actor(shown_once(made))


def test_roles_change_but_the_last_owner_stays(owner, as_owner):
    member = factories.MemberFactory(organization=owner.organization)
    page = act(as_owner, "/admin/accounts/member/", "make_viewer", owner, member)
    assert "An organization needs an owner" in page.text
    assert [each.role for each in page.context["cl"].result_list] == ["viewer", "owner"]
