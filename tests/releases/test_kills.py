"""A SIGKILL at each step of the lane."""

import re

import psutil
import pytest

from apps.releases.pointer import Shelf
from tests.releases.source import ROOT, is_new, states
from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.stack import until

#: The crash point, the record that is left, and whether the server is killed too.
STEPS = [
    ("after_export", "refused", False),
    ("after_build", "refused", True),
    ("after_case.migration guard", "refused", False),
    ("after_case.shell", "refused", True),
    ("after_pointing", "rolled back", False),
    ("after_activation", "rolled back", True),
    ("after_case.production", "rolled back", False),
    ("after_proof", "active", True),
    ("after_rollback", "rolled back", True),
]


def test_every_crash_point_of_the_lane_is_a_step_here():
    code = "".join(file.read_text() for file in ROOT.glob("apps/releases/*.py"))
    assert set(re.findall(r'crash_point\(f?"release\.(\w+)', code)) == {step[0].partition(".")[0] for step in STEPS}


def processes_in(folder):
    found = psutil.process_iter(["cmdline", "cwd"])
    return [each.info for each in found if str(folder) in str(each.info)]


@pytest.mark.journey
@pytest.mark.thorough
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("point", "state", "with_the_server"), STEPS)
def test_one_proven_release_serves_and_the_record_settles(make_stack, source, point, state, with_the_server):
    stack = make_stack()
    user, shelf = owner_of(stack), Shelf(stack.home)
    run = user.submit(f"echo ran >> marks; {gate('go').replace('0.02', '0.5')}; cat marks")
    source.mark()
    armed = stack.arm(f"release.{point}")
    killed = source.ship(stack, gate=state == "refused")
    if point == "after_rollback":
        killed = stack.cli("release", "rollback")
    assert (killed.returncode, armed.exists()) == (-9, False), killed.stdout + killed.stderr
    if with_the_server:
        stack.restart()
    until(lambda: states(stack) == [state] and shelf.serving().release == shelf.pointer().active)
    until(lambda: len(stack.children("web")) == len(stack.children("cluster")) == 1)
    assert (is_new(stack), shelf.pointer().on_trial) == (state == "active", False)
    (workspace(stack, run) / "go").touch()
    assert (user.wait(run)["result"], user.run("echo fine")["result"]) == ("ran\n", "fine\n")
    until(lambda: not processes_in(shelf.scratch))
    assert not shelf.scratch.exists()
    assert not query(stack, "SELECT 1 FROM accounts_apikey WHERE name = 'Release checks' AND revoked_at IS NULL")
