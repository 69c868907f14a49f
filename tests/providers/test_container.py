import json

import pytest

from useagent.journeys.stack import until

pytestmark = pytest.mark.journey


@pytest.mark.thorough
def test_a_container_is_given_its_limits_and_its_token_stays_off_the_command_line(container):
    run = container.user.run("true")
    assert not run["failure"]
    [made] = json.loads(container.runtime("inspect", f"useagent-{container.ids(run)[0]}-0"))
    command = made["Config"]["CreateCommand"]
    assert {f"--memory={4 * 2**30}", "--cpus=2", "--pids-limit=2048", "--env=USEAGENT_KEEPER"} <= set(command)
    assert (made["Config"]["User"], made["EffectiveCaps"] or []) == ("1000:1000", [])
    # Where it cannot enforce a limit, as without root on cgroup v1, the runtime drops it. `doctor` must then say so.
    kept = {"memory": ("Memory", 4 * 2**30), "cpu": ("CpuQuota", 200_000), "pids": ("PidsLimit", 2048)}
    dropped = [name for name, (key, value) in kept.items() if made["HostConfig"][key] != value]
    said = f"does not enforce {', '.join(dropped)}." if dropped else "4 GiB and 2 CPUs and 2048 processes each"
    assert said in container.stack.cli("doctor").stdout


def test_a_container_closes_parts_of_the_kernel_that_builds_do_not_need(container):
    user = container.user.in_new_organization()
    tried = """
import socket
for family in (socket.AF_UNIX, socket.AF_INET, socket.AF_VSOCK):
    try: socket.socket(family).close(); say('open ')
    except PermissionError: say('closed ')
"""
    assert user.run(tried, engine=user.add_puppet())["result"] == "open open closed "


@pytest.mark.thorough
def test_an_image_that_cannot_be_had_fails_the_run_with_the_runtimes_words(container):
    # No image may have a capital in its name, so no registry is asked.
    failure = container.user.run("true", environment=container.environment("localhost/team/Missing"))["failure"]
    assert failure["code"] == "sandbox_unavailable"
    assert "lowercase" in failure["message"]


@pytest.mark.thorough
def test_stop_ends_the_containers(container):
    run = container.begin()
    assert container.stack.cli("stop").stdout.startswith("Sandboxes ended: ")
    assert container.user.wait(run)["failure"]["code"] == "sandbox_lost"
    until(lambda: not container.runtime("ps", "--quiet"))
