"""What can be checked of the recipes without a Docker engine or a running systemd."""

import re
import subprocess
import sys

import pytest

from apps.sandboxes.providers.base import last_line
from tests.environment import ROOT

DEPLOY = ROOT / "deploy"


@pytest.mark.journey
def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    unit = (DEPLOY / "useagent.service").read_text()
    (tmp_path / "useagent.service").write_text(unit.replace("/opt/useagent-server", sys.prefix))
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", tmp_path / "useagent.service"]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, "useagent" in done.stderr) == (0, False), done.stderr
    assert "\nKillMode=process\n" in unit


def test_the_recipes_set_only_variables_that_are_read():
    code = "".join(path.read_text() for package in ("apps", "useagent") for path in ROOT.glob(f"{package}/**/*.py"))
    recipes = "".join(path.read_text() for path in DEPLOY.rglob("*") if path.is_file())
    assert {name for name in re.findall(r"USEAGENT_\w+", recipes) if f'"{name}"' not in code} == set()


def test_the_build_context_has_all_that_the_image_copies():
    copied = re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    kept = re.findall(r"^!(.+)$", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sorted(" ".join(copied).split()) == sorted(kept)
    assert all((ROOT / path).exists() for path in kept)


@pytest.mark.parametrize("hint", ["See 'docker run --help'.", "\nRun 'docker run --help' for more information"])
def test_dockers_error_is_reported_and_not_its_hint(hint):
    said = f"Unable to find image 'useagent:latest' locally\ndocker: pull access denied.\n{hint}\n"
    assert last_line(said) == "docker: pull access denied."
