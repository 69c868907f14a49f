import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from apps.releases import build
from apps.releases.pointer import Pointer, Shelf
from tests.releases.source import FORGETS_KEYS, ONLY_IN_PRODUCTION, Source, is_new, states
from tests.tools import gate, keeper_pid, kill_keeper, owner_of, query, workspace
from useagent.journeys.stack import free_port, until

pytestmark = [pytest.mark.journey, pytest.mark.timeout(600)]

DROPS_A_COLUMN = """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
    operations = [migrations.RunSQL("ALTER TABLE accounts_apikey DROP COLUMN prefix")]
"""
SORTS_TOO_LOW = """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
"""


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


def test_an_upgrade_and_a_rollback_under_load_lose_nothing(make_stack, tmp_path):
    stack, source = make_stack(), Source(tmp_path)
    source.mark()
    with busy(stack):
        shipped = source.ship(stack)
        assert shipped.returncode == 0, shipped.stdout + shipped.stderr
        assert (is_new(stack), states(stack)) == (True, ["active"])
    logs = [log for (log,) in query(stack, "SELECT log FROM releases_caseresult")]
    assert ["POST /api/v1/runs: 201" in log and "on shell: completed" in log for log in logs] == [True] * 7, logs
    assert is_new(stack.restart())
    lasting = owner_of(stack).run("true")
    with busy(stack):
        assert stack.cli("release", "rollback").stdout == "Active: the installed code\n"
    assert (is_new(stack), states(stack)) == (False, ["rolled back"])
    assert_pruning_waits_for_the_keeper(stack, lasting)


def assert_pruning_waits_for_the_keeper(stack, run):
    shelf, [(release,)] = Shelf(stack.home), query(stack, "SELECT id::text FROM releases_release")
    assert not (shelf.tree(release) / "useagent/config.py").stat().st_mode & 0o222
    assert psutil.Process(keeper_pid(stack, run)).environ()["PYTHONPATH"] == str(shelf.tree(release))
    for newer in "xyz":
        shelf.tree(newer).mkdir(parents=True)
    build.prune(shelf)
    assert shelf.python(release).exists()
    assert owner_of(stack).reply(run, "echo still here")["result"] == "still here\n"
    kill_keeper(stack, run)
    stack.close()
    until(lambda: build.prune(shelf) or not shelf.tree(release).exists())


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("path", "added", "said"),
    [
        ("apps/commands/accept.py", FORGETS_KEYS.format("True"), "409 (shell)"),
        ("apps/accounts/migrations/0002_drop.py", DROPS_A_COLUMN, "(migration guard)"),
        ("apps/accounts/migrations/0001_early.py", SORTS_TOO_LOW, "accounts.0001_early sorts below 0001_initial"),
    ],
    ids=["fails a case", "breaks the schema", "migrates out of order"],
)
def test_a_faulty_candidate_is_stopped_at_the_gate(make_stack, source, path, added, said):
    stack = make_stack()
    source.mark()
    source.commit("Break it", path, added)
    with busy(stack):
        shipped = source.ship(stack)
    assert shipped.returncode == 1
    assert said in shipped.stderr, shipped.stdout + shipped.stderr
    assert (is_new(stack), states(stack)) == (False, ["refused"])


def test_a_failure_in_production_goes_back_to_what_ran_before_the_checkout_was_pulled(make_stack, source):
    stack = make_stack(REAL="1", PYTHONPATH=source.folder)
    del stack.env["REAL"]
    until(Shelf(stack.home).serving)  # It names the commit that the server started with.
    source.mark()
    source.commit("Break it", "apps/commands/accept.py", FORGETS_KEYS.format(ONLY_IN_PRODUCTION))
    with busy(stack):
        shipped = source.ship(stack, gate=False)
    assert "409 (production)" in shipped.stderr, shipped.stdout + shipped.stderr
    assert (shipped.returncode, is_new(stack), states(stack)) == (1, False, ["active", "rolled back"])
    assert not is_new(stack.restart())


@pytest.mark.thorough
def test_a_candidate_that_does_not_boot_in_production_leaves_the_way_back_open(make_stack, source):
    stack = make_stack(REAL="1", DATABASE_URL="")
    del stack.env["REAL"]
    source.mark()
    assert source.ship(stack, gate=False).returncode == 0
    source.commit("Break it", "useagent/boot.py", f"import os\nif {ONLY_IN_PRODUCTION}: raise SetupError('No.')\n")
    with busy(stack):
        assert "It did not boot here" in source.ship(stack, gate=False).stderr
    assert (is_new(stack), states(stack)) == (True, ["active", "rolled back"])
    stack.stop()
    assert stack.cli("release", "rollback").stdout == "Active: the installed code\n"
    assert (is_new(stack.start()), states(stack)) == (False, ["rolled back", "rolled back"])


def test_a_release_that_changed_on_export_is_refused(make_stack, source):
    stack = make_stack()
    # As a checkout filter does. The working tree still counts as clean.
    source.git("config", "filter.stamp.smudge", "sed s/8000/8001/")
    (source.folder / ".git/info/attributes").write_text("useagent/config.py filter=stamp\n")
    assert "The release's files have been changed" in source.ship(stack).stderr
    assert (Shelf(stack.home).pointer(), states(stack)) == (Pointer(), ["refused"])
    elsewhere = stack.cli(
        "release", "ship", f"--source={source.folder}", "--engine=shell", USEAGENT_PORT=str(free_port())
    )
    assert "No server listens at" in elsewhere.stderr


def tamper(stack, state):
    [(release,)] = until(lambda: query(stack, "SELECT id::text FROM releases_release WHERE state = %s", state), 300)
    file = Shelf(stack.home).tree(release) / "useagent/config.py"
    file.chmod(0o644)
    file.write_text(file.read_text() + "# A fix made in place.\n")


@pytest.mark.thorough
def test_a_release_that_changed_while_it_was_proved_is_not_activated(make_stack, source):
    stack = make_stack()
    source.mark()
    with ThreadPoolExecutor() as threads:
        shipping = threads.submit(source.ship, stack)
        tamper(stack, "proving")
    shipped = shipping.result()
    assert (shipped.stdout.count("  ok "), "Activating" in shipped.stdout) == (5, False)
    assert "The release's files have been changed" in shipped.stderr
    assert (is_new(stack), states(stack)) == (False, ["refused"])


@pytest.mark.thorough
def test_a_release_that_changed_since_is_not_rolled_back_to(make_stack, source):
    stack = make_stack(PYTHONPATH=source.folder)
    until(Shelf(stack.home).serving)
    source.mark()
    assert source.ship(stack, gate=False).returncode == 0
    tamper(stack, "replaced")
    assert "The release's files have been changed" in stack.cli("release", "rollback").stderr
    assert (is_new(stack), states(stack)) == (True, ["replaced", "active"])
