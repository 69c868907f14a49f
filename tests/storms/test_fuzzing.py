import subprocess
import sys
from pathlib import Path

import pytest

from tests.environment import ROOT
from tests.tools import owner_of, query

pytestmark = pytest.mark.journey


@pytest.mark.parametrize("target", ["translator", "journal", "link"])
def test_the_parsers_survive_fuzzing(target, tmp_path):
    options = ["-seed=1", "-runs=3000", "-max_len=400", "-len_control=0", f"-artifact_prefix={tmp_path}/"]
    command = [sys.executable, "-m", "tests.storms.fuzz", target, *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]


@pytest.mark.timeout(600)
def test_no_request_that_the_schema_suggests_is_a_server_error(make_stack, tmp_path):
    # The proxy's port has no listener, and the organization is paused: no URL or command that is made up gets used.
    nowhere = "http://127.0.0.1:1"
    stack = make_stack(HTTP_PROXY=nowhere, HTTPS_PROXY=nowhere, NO_PROXY="")
    user = owner_of(stack)
    user.run("echo something to find")
    query(stack, "UPDATE accounts_organization SET paused = true")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{stack.url}/api/v1/schema", "--seed=1"]
    command += ["--checks=not_a_server_error", "--phases=fuzzing", "--max-examples=5", "--continue-on-failure"]
    command += ["--suppress-health-check=all", f"--header=Authorization: Bearer {user.key}"]
    # These never end, revoke the key in use, or look up and call the host that they are given.
    command += ["--exclude-path-regex=/stream$|/(keys|members)/|/(connections|slack|webhooks)"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:]
