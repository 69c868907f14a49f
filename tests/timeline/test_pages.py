import uuid

import pytest
from django.test import Client

from apps.accounts.views import BACKEND
from apps.commands.accept import accept_run_command
from apps.core.batch import open_batch
from apps.events.snapshot import snapshot
from apps.runs import state
from apps.runs.models import Run
from tests import factories


def signed_in(user):
    client = Client()
    client.force_login(user, BACKEND)
    return client


def submit(actor, prompt="true"):
    return accept_run_command(actor, {"prompt": prompt, "engine": "shell"}, source="api").run


def test_a_prompt_stays_text_under_a_strict_policy(owner, actor):
    page = signed_in(owner.user).get(f"/threads/{submit(actor, '</script><b>bold</b>').thread_id}")
    assert "<b>bold" not in page.text
    assert "unsafe" not in page["Content-Security-Policy"]
    assert page["Content-Security-Policy"].endswith("require-trusted-types-for 'script'; trusted-types syntax-worker")


def test_a_thread_and_its_output_are_hidden_from_outsiders(actor, client):
    run, stranger = submit(actor), signed_in(factories.MemberFactory(role="owner").user)
    for address in (f"/threads/{run.thread_id}", f"/runs/{run.id}/output"):
        assert stranger.get(address).status_code == 404
        assert client.get(address).url == f"/login?next={address}"


def test_a_thread_of_ones_other_organization_offers_to_switch(owner, actor):
    user = factories.MemberFactory().user
    factories.MemberFactory(user=user, organization=owner.organization)
    client, address = signed_in(user), f"/threads/{submit(actor).thread_id}"
    assert "Switch to it" in client.get(address).text
    switch = {"organization": owner.organization_id}
    assert client.post("/account", {**switch, "next": address}, follow=True).context["page"]["live"]
    assert client.post("/account", {**switch, "next": "//example.com"}).url == "/"


def test_a_superuser_in_no_organization_can_read_a_thread(actor):
    client = signed_in(factories.UserFactory(is_superuser=True))
    assert not client.get(f"/threads/{submit(actor).thread_id}").context["page"]["mayWrite"]
    assert "You are in no organization" in client.get("/", follow=True).text


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("search=LOGIN+fix", ["Fix the login"]),
        ("search=%25", ["100% done"]),
        ("status=running,failed", ["100% done"]),
        ("waiting_on=approval", ["100% done"]),
        ("search=+", ["100% done", "Fix the login"]),
    ],
)
def test_the_thread_list_filters(actor, api, query, titles):
    submit(actor, "Fix the login")
    run = submit(actor, "100% done")
    Run.objects.filter(id=run.id).update(status="running", waiting_on="approval")
    type(run.thread).objects.filter(id=run.thread_id).update(status="running")
    assert [thread["title"] for thread in api.get(f"/api/v1/threads?{query}").json()["results"]] == titles


def test_five_wrong_passwords_lock_the_name_and_say_so(owner, client):
    answers = [client.post("/login", {"username": owner.user.username, "password": "wrong"}) for _ in range(5)]
    assert "correct username and password" in answers[0].text
    assert "Too many attempts" in answers[-1].text


def test_a_snapshot_has_what_was_said_of_a_run_before_it_started(actor):
    run = submit(actor)
    with open_batch() as batch:
        state.emit(batch, state.lock_run(batch, run), "parent.linked", {})

    def shown():
        return [item["kind"] for item in snapshot(actor.organization_id, run.thread_id)["runs"][0]["transcript"]]

    assert shown() == ["parent.linked"]
    with open_batch() as batch:
        state.start(batch, state.lock_run(batch, run), uuid.uuid4())
        state.emit(batch, state.lock_run(batch, run), "warning", {})
    assert shown() == ["parent.linked", "warning"]
