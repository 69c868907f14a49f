import pytest
from django.db import ProgrammingError, transaction

from apps.accounts.actors import member_actor
from apps.accounts.encryption import decrypt
from apps.accounts.models import AuditEntry
from apps.commands.accept import accept_run_command
from apps.core.batch import open_batch
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes import grants, instructions
from apps.vault import giving
from apps.vault.models import Secret
from tests.factories import MemberFactory

VALUE = "a-value-to-keep"
RUN = {"prompt": "true", "engine": "shell", "secrets": ["TOKEN"]}


@pytest.fixture
def member(api, owner):
    assert api.put("/api/v1/secrets/TOKEN", {"value": VALUE}).status_code == 201
    return MemberFactory(organization=owner.organization)


def test_a_value_is_write_only_and_encrypted(api, member):
    answers = [api.put("/api/v1/secrets/TOKEN", {"value": VALUE}), api.get("/api/v1/secrets/TOKEN")]
    assert [answer.status_code for answer in answers] == [200, 200]
    shown = [answer.text for answer in (*answers, api.get("/api/v1/secrets"))]
    assert VALUE not in str([shown, list(Secret.objects.values()), list(AuditEntry.objects.values())])


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("1ST", {"value": VALUE}, "digit first"),
        ("my-key", {"value": VALUE}, "letters, digits"),
        ("PATH", {"value": VALUE}, "sets PATH itself"),
        ("NEW", {"value": "abc"}, "at least 6"),
        ("NEW", {"value": "é" * 20_000}, "at most 32,768"),
        ("NEW", {}, "needs a value"),
        ("NEW", {"value": VALUE, "members": ["nobody"]}, "no member named 'nobody'"),
    ],
)
def test_a_bad_secret_is_refused_with_the_cause(api, name, body, cause):
    answer = api.put(f"/api/v1/secrets/{name}", body)
    assert (answer.status_code, cause in answer.json()["detail"], Secret.objects.count()) == (400, True, 0)


def test_a_member_needs_a_grant_even_to_reply(api, api_for, member):
    theirs, grant = api_for(member), f"/api/v1/secrets/TOKEN/members/{str(member).upper()}"
    reply = {"prompt": "env", "thread_id": api.post("/api/v1/runs", RUN).json()["thread_id"]}
    assert [theirs.post("/api/v1/runs", body).json()["code"] for body in (RUN, reply)] == ["secret_not_granted"] * 2
    assert [theirs.put(grant).status_code, theirs.put("/api/v1/secrets/TOKEN", {}).status_code] == [403, 403]
    assert api.put(grant).status_code == 204
    assert theirs.get("/api/v1/secrets/TOKEN").json()["usable"]
    run = Run.objects.get(id=theirs.post("/api/v1/runs", RUN).json()["id"])
    assert instructions.opening(run)["features"]["secrets"]["env"] == {"TOKEN": VALUE}
    api.delete(grant)
    assert "not granted" in instructions.opening(run)["failure"]["message"]


def test_a_wrong_name_and_another_organizations_secret_are_unknown(api, api_for, member):
    assert "Did you mean TOKEN?" in api.post("/api/v1/runs", RUN | {"secrets": ["token"]}).json()["detail"]
    stranger = api_for(MemberFactory(role="owner"))
    assert stranger.post("/api/v1/runs", RUN).json()["code"] == "unknown_secret"
    assert stranger.delete("/api/v1/secrets/TOKEN").status_code == 404


def test_a_secret_for_one_step_is_masked_from_then_on_and_in_child_threads(owner, member):
    actor, plain = member_actor(owner), {"prompt": "true", "engine": "shell"}
    parent, prompt = accept_run_command(actor, plain, source="api").run, {"features": {}}
    assert giving.reveal(parent, prompt, ["TOKEN"]) == {"TOKEN": VALUE}
    reply = accept_run_command(actor, plain | {"thread_id": str(parent.thread_id)}, source="api").run
    grants.apply_grants()
    with open_batch() as batch, grants.restricted():
        giving.check(actor, ["TOKEN"])
        child = accept_run_command(actor, plain, source="api", batch=batch).run
        giving.inherit_masks(batch, state.lock_run(batch, parent), child)
    for run in Run.objects.filter(id__in=[parent.id, reply.id, child.id]):
        assert instructions.opening(run)["features"]["secrets"] == {"env": {}, "mask": [VALUE]}
    with pytest.raises(ProgrammingError), transaction.atomic(), grants.restricted():
        Secret.objects.values("encrypted_value").get()


def test_a_plain_prompt_costs_no_query(actor, django_assert_num_queries):
    run = accept_run_command(actor, {"prompt": "true", "engine": "shell"}, source="api").run
    with django_assert_num_queries(0):
        assert "secrets" not in instructions.opening(run)["features"]


def test_the_admin_form_never_shows_a_value(client, owner, member):
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    page = f"/admin/vault/secret/{Secret.objects.get().id}/change/"
    form = {"organization": owner.organization_id, "name": "TOKEN", "members": [member.id]}
    stranger = MemberFactory()
    assert str(stranger.id) not in client.get(page).text
    refused = client.post(page, form | {"value": "the-new-value", "members": [stranger.id]})
    assert (refused.status_code, "the-new-value" in refused.text) == (200, False)
    assert client.post(page, form).status_code == 302
    assert decrypt(Secret.objects.get().encrypted_value) == VALUE
    client.post(page, form | {"value": "line one\r\nline two"})
    assert decrypt(Secret.objects.get().encrypted_value) == "line one\nline two\n"
