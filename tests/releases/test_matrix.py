import re

import pytest

from apps.engines.catalog import PACKAGED
from apps.engines.install import install
from tests.tools import owner_of
from useagent import config
from useagent.journeys.model import ENGINES, Script, ScriptedModel
from useagent.journeys.script import shell
from useagent.journeys.stack import Stack

pytestmark = [pytest.mark.journey, pytest.mark.timeout(900)]

ENGINE_DEPENDENT = [
    *("first turn", "edit, verify and pull request", "thread resume", "model switch", "artifact publish"),
    *("approval", "cancel", "secret containment", "adoption after a backend SIGKILL"),
]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_matrix_passes(engine, tmp_path):
    install(PACKAGED[engine], config.engines_folder())
    cases = [] if engine == "opencode" else ENGINE_DEPENDENT
    done = Stack(tmp_path).cli("release", "verify", f"--engine={engine}", *(f"--case={case}" for case in cases))
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("  ok ") == (len(cases) or 22)


class Obedient(ScriptedModel):
    """It does what a prompt asks in words, as a real model would."""

    def script_in(self, said):
        commands = re.findall(r"```sh\n(.*?)\n```", said, re.DOTALL)
        if commands and said not in self.scripts:
            self.scripts[said] = Script(map(shell, commands))
        return said if commands else None


def verify_live(stack, model, *options):
    model.connect(owner_of(stack), "opencode")
    model.requests.clear()
    return stack.cli("release", "verify", "--live", "--engine=opencode", "--case=first turn", *options)


@pytest.mark.thorough
def test_live_uses_the_organizations_connection(make_stack):
    with Obedient() as model:
        done = verify_live(make_stack(), model, "--case=upload", "--budget=$1")
    assert (done.returncode, done.stdout.count("  ok ")) == (0, 2), done.stdout + done.stderr
    assert any("Run exactly this shell command" in request.text for request in model.requests)


@pytest.mark.thorough
def test_live_stops_at_its_budget(make_stack):
    with Obedient() as model:
        done = verify_live(make_stack(), model, "--budget=0.001")
    turns = [request for request in model.requests if request.script]
    assert (done.returncode, "budget_exceeded" in done.stdout, len(turns)) == (1, True, 1), done.stdout


@pytest.mark.thorough
def test_live_fails_a_model_that_only_says_done(make_stack):
    with ScriptedModel() as model:
        assert "These cases failed: first turn (opencode)" in verify_live(make_stack(), model).stderr
