import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from apps.releases import build
from apps.releases.pointer import Shelf
from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.stack import until

pytestmark = [pytest.mark.journey, pytest.mark.timeout(600)]

MARK = """
from django.http import HttpResponse as Text
urlpatterns.append(path("mark", lambda request: Text("new")))
"""
FORGETS_KEYS = """
import dataclasses, os
_submission = submission
def submission(*arguments, **options):
    asked = _submission(*arguments, **options)
    return dataclasses.replace(asked, key=None) if {} else asked
"""
DROPS_A_COLUMN = """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
    operations = [migrations.RunSQL("ALTER TABLE accounts_apikey DROP COLUMN prefix")]
"""


def is_new(stack):
    return httpx.get(f"{stack.url}/mark").text == "new"


def states(stack):
    return [state for (state,) in query(stack, "SELECT state FROM releases_release ORDER BY id")]


@contextmanager
def busy(stack):
    """One run active, one queued and one awaiting approval, beside clients that never try again."""
    user, done = owner_of(stack), threading.Event()
    active = user.submit(f"echo ran >> marks; echo begun; {gate('go').replace('0.02', '0.5')}; cat marks")
    queued = user.submit("echo queued", thread_id=active["thread_id"])
    asking = user.submit("echo allowed", approvals="ask")
    approval = user.event(asking, "approval.requested")["approval_id"]

    def load():
        client = owner_of(stack)
        last = client.submit("true")
        while not done.wait(0.1):
            last = client.submit("true", thread_id=last["thread_id"])
            client.http.get(f"/runs/{last['id']}?wait=30").raise_for_status()
        return client.wait(last)["status"]

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(load) for _ in range(2)]
        try:
            yield
        finally:
            done.set()
    assert [each.result() for each in loads] == ["completed"] * 2
    (workspace(stack, active) / "go").touch()
    user.post(f"/approvals/{approval}", decision="allow")
    assert [user.wait(run)["result"] for run in (active, queued, asking)] == ["begun\nran\n", "queued\n", "allowed\n"]


def test_an_upgrade_and_a_rollback_under_load_lose_nothing(make_stack, source):
    stack = make_stack()
    source.commit("Mark it", "apps/core/urls.py", MARK)
    with busy(stack):
        shipped = source.ship(stack)
        assert shipped.returncode == 0, shipped.stdout + shipped.stderr
        assert (is_new(stack), states(stack)) == (True, ["active"])
    assert is_new(stack.restart())
    with busy(stack):
        assert stack.cli("release", "rollback").stdout == "Active: the installed code\n"
    assert (is_new(stack), states(stack)) == (False, ["rolled back"])
    [(release, tree)] = query(stack, "SELECT id::text, tree FROM releases_release")
    tampered = Shelf(stack.home).tree(release) / "useagent/config.py"
    assert not tampered.stat().st_mode & 0o222
    tampered.chmod(0o644)
    tampered.write_text("tampered")
    with pytest.raises(build.Refused, match="have been changed"):
        build.verify(Shelf(stack.home), release, tree)


@pytest.mark.parametrize(
    ("path", "added", "state", "said"),
    [
        pytest.param(
            "apps/commands/accept.py", FORGETS_KEYS.format("True"), "refused", "409 (shell)", marks=pytest.mark.thorough
        ),
        ("apps/commands/accept.py", FORGETS_KEYS.format("'REAL' in os.environ"), "rolled back", "409 (production)"),
        pytest.param(
            "apps/accounts/migrations/0002_drop.py",
            DROPS_A_COLUMN,
            "refused",
            "(migration guard)",
            marks=pytest.mark.thorough,
        ),
    ],
    ids=["fails at the gate", "fails in production", "breaks the schema"],
)
def test_a_faulty_candidate_never_stays_active(make_stack, source, path, added, state, said):
    stack = make_stack(REAL="1")
    del stack.env["REAL"]
    source.commit("Mark it", "apps/core/urls.py", MARK)
    source.commit("Break it", path, added)
    with busy(stack):
        shipped = source.ship(stack)
    assert shipped.returncode == 1
    assert said in shipped.stderr, shipped.stdout + shipped.stderr
    assert (is_new(stack), states(stack)) == (False, [state])


@pytest.mark.thorough
def test_a_sigkill_after_activation_leaves_the_proven_release_and_a_settled_record(make_stack, source):
    stack = make_stack()
    source.commit("Mark it", "apps/core/urls.py", MARK)
    stack.arm("release.after_activation")
    assert source.ship(stack).returncode == -9
    stack.restart()
    until(lambda: states(stack) == ["rolled back"])
    assert not is_new(stack)
    assert owner_of(stack).run("echo fine")["result"] == "fine\n"
