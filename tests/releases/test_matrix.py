import pytest

from apps.engines.catalog import PACKAGED
from apps.engines.install import install
from tests.tools import owner_of
from useagent import config
from useagent.journeys.model import ENGINES, ScriptedModel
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


@pytest.mark.thorough
def test_live_uses_the_organizations_connection_and_a_model_that_only_says_done_fails(make_stack):
    stack = make_stack()
    with ScriptedModel() as model:
        model.connect(owner_of(stack), "opencode")
        done = stack.cli("release", "verify", "--live", "--engine=opencode", "--case=first turn")
    assert "These cases failed: first turn (opencode)" in done.stderr
    assert any("Run exactly this shell command" in request.text for request in model.requests)
