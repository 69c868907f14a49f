import json
import os

import pytest

from apps.engines.catalog import PACKAGED
from apps.engines.install import PINS, install
from tests.engines.caller import add_caller
from useagent.config import SetupError
from useagent.journeys.script import say


def as_user(user):
    return {"USEAGENT_URL": user.url, "USEAGENT_API_KEY": user.key}


@pytest.mark.journey
@pytest.mark.thorough
def test_connect_is_the_only_step_before_a_first_run(make_stack, model, tmp_path):
    stack = make_stack(USEAGENT_ENGINES_DIR=tmp_path / "no engines yet")
    connected = stack.cli("connect", "google", "--base-url", model.url, stdin=f"{model.key}\n")
    assert (connected.returncode, "gemini 0.72.0 is installed" in connected.stdout) == (0, True), connected.stderr
    ran = stack.cli("run", model.script(say("Hello there.")))
    assert (ran.returncode, "Hello there." in ran.stdout) == (0, True), ran.stderr
    assert "ready, the default" in next(row for row in stack.cli("engines").stdout.splitlines() if "gemini " in row)


def test_connect_refuses_a_wrong_key_and_an_unknown_provider_in_one_line(stack, user, model):
    refused = stack.cli("connect", "Claude", "--base-url", model.url, stdin="sk-wrong", **as_user(user))
    assert (refused.returncode, refused.stderr.count("\n"), "anthropic refused the key" in refused.stderr) == (
        1,
        1,
        True,
    )
    assert "not a known provider" in stack.cli("connect", "antropic", **as_user(user)).stderr


def test_connect_does_not_send_a_vendor_s_key_to_another_address(stack, user, model):
    refused = stack.cli("connect", "openai", "--base-url", model.url, OPENAI_API_KEY=model.key, **as_user(user))
    assert ("needs a key" in refused.stderr, model.requests) == (True, [])


def test_doctor_says_what_is_ready_and_which_limits_hold(stack, user, model, tmp_path):
    add_caller(user, model)
    name = user.get("/me")["organization"]
    found = json.loads(stack.cli("doctor", "--json", USEAGENT_ENGINES_DIR=str(tmp_path)).stdout)
    said = {each["subject"]: (each["status"], each["detail"]) for each in found}
    assert said["codex"] == ("warn", "Not installed. To use it, run: useagent engines install codex")
    assert said[f"engines of {name}"] == ("ok", "Ready: shell, caller (scripted).")
    assert "limits in dollars are not enforced" in said[f"spend of {name}"][1]


def test_doctor_works_with_no_server_and_fails_on_a_damaged_engine(stack, tmp_path):
    (tmp_path / "engines" / PACKAGED["opencode"].folder).mkdir(parents=True)
    told = stack.cli("doctor", USEAGENT_HOME=str(tmp_path), DATABASE_URL="", USEAGENT_ENGINES_DIR="")
    assert (told.returncode, told.stderr) == (1, "")
    assert ("It is damaged" in told.stdout, told.stdout.count("Some checks were left out")) == (True, 1)


@pytest.mark.parametrize("engine", PACKAGED.values(), ids=PACKAGED)
def test_every_package_of_an_engine_is_pinned_by_checksum(engine):
    root, *packages = json.loads((PINS / f"{engine.name}.json").read_text())["packages"].values()
    assert {version for group in root.values() for version in group.values()} == {engine.version}
    assert all("integrity" in package and "resolved" not in package for package in packages)


@pytest.mark.parametrize(
    ("engine", "npm", "words"),
    [
        ("codex", "exit 0", "needs Node.js 22 or newer"),
        ("opencode", "echo 'No network.' >&2; exit 1", "npm failed: No network."),
        ("opencode", "exit 0", "npm did not fetch"),
    ],
)
def test_a_failed_install_says_why_and_leaves_nothing(tmp_path, monkeypatch, engine, npm, words):
    for name, script in (("node", "echo v20.1.0"), ("npm", npm)):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=words):
        install(PACKAGED[engine], tmp_path / "engines")
    assert os.listdir(tmp_path / "engines") == [".lock"]  # noqa: PTH208
