from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.network import rules
from apps.network.models import AllowedHost
from apps.runs.models import Run
from apps.sandboxes.keeper.host_rules import allows, read_rule
from tests.factories import MemberFactory

PATH = "/api/v1/allowed-hosts"


@pytest.fixture
def run(api):
    return Run.objects.get(id=api.post("/api/v1/runs", {"prompt": "true", "engine": "shell"}).json()["id"])


@pytest.mark.parametrize(
    ("typed", "rule"),
    [
        (" Files.Example. ", "files.example"),
        ("https://user:password@files.example/simple/?from=https://other.example", "files.example"),
        ("files.example:8443/path", "files.example:8443"),
        ("https://*.Files.example", "*.files.example"),
        (".files.example", "*.files.example"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("2600:0::1", "[2600::1]"),
        ("*:443", "*:443"),
    ],
)
def test_an_entry_is_read_as_people_type_it(typed, rule):
    assert read_rule(typed) == rule


@given(st.text("aB1.*:/[]-@ %é\n", max_size=12))
def test_reading_an_entry_again_changes_nothing(typed):
    rule = None
    with suppress(ValueError):
        rule = read_rule(typed)
    assert rule is None or read_rule(rule) == rule


def test_an_entry_covers_only_what_it_names():
    entries = {"a.example", "*.b.example", "c.example:8443", "[2600::1]"}
    reached = ["a.example", "x.b.example", "y.x.b.example", "2600::1"]
    refused = ["x.a.example", "xa.example", "a.example.other", "b.example", "xb.example", "c.example"]
    assert [host for host in reached + refused if allows(entries, host, 443)] == reached
    assert allows(entries, "c.example", 8443)


@pytest.mark.parametrize("host", ["", "two words", "a.*.example", "a.example:0", "a.example:x", "10.0.0.0/8", "[::1]"])
def test_a_bad_entry_is_refused(api, host):
    answer = api.post(PATH, {"host": host})
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, "host")


def test_a_member_allows_one_host_for_one_thread_and_no_more(api_for, owner, run):
    member, here = api_for(MemberFactory(organization=owner.organization)), {"thread_id": str(run.thread_id)}
    asked = [{"host": "a.example", **here}, {"host": "A.example", **here}, {"host": "a.example"}, {"host": "*", **here}]
    assert [member.post(PATH, body).status_code for body in asked] == [201, 200, 403, 403]
    stranger = api_for(MemberFactory(role="owner"))
    assert stranger.post(PATH, asked[0]).status_code == 404
    assert stranger.get(PATH, here).json()["results"] == []


def test_a_threads_entry_goes_with_the_thread_and_never_becomes_everybodys(api, actor, run):
    rules.allow(actor, "a.example", run.thread_id)
    api.post(f"/api/v1/runs/{run.id}/cancel")
    assert api.delete(f"/api/v1/threads/{run.thread_id}").status_code == 204
    assert not AllowedHost.objects.exists()


def test_a_list_is_bounded(api, monkeypatch):
    monkeypatch.setattr(rules, "MAX_RULES", 1)
    assert [api.post(PATH, {"host": host}).status_code for host in ("a.example", "b.example")] == [201, 400]
    assert AllowedHost.objects.count() == 1


def test_a_keeper_is_told_the_rules_only_once_its_run_has_lasted(actor, run, django_assert_num_queries):
    rules.allow(actor, "a.example")
    run.started_at = timezone.now() + timedelta(minutes=1)
    with django_assert_num_queries(0):
        assert list(rules.keep_the_keeper_current(run)) == []
    run.started_at = timezone.now() - timedelta(minutes=1)
    assert list(rules.keep_the_keeper_current(run)) == [{"feature": "network", "rules": ["a.example"]}]


def test_an_operator_adds_widens_and_deletes_in_the_admin(client, owner, actor, run):
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    page, form = "/admin/network/allowedhost/", {"organization": owner.organization_id}
    assert "Only an operator" in client.post(f"{page}add/", form | {"host": "192.168.0.1"}).text
    assert [client.post(f"{page}add/", form | {"host": "A.example"}).status_code for _ in "12"] == [302, 302]
    narrow, _ = rules.allow(actor, "b.example", run.thread_id)
    client.post(page, {"action": "allow_for_good", "_selected_action": narrow.id})
    client.post(f"{page}{narrow.id}/delete/", {"post": "yes"})
    assert sorted(AllowedHost.objects.values_list("host", "thread")) == [("a.example", None), ("b.example", None)]
