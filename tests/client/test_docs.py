"""Runs each page's examples in order. A comment with an arrow is a line that they must print."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.environment import ROOT


def script_of(page, folder):
    """A Python block that starts with a file's name is saved as that file. The others are one program."""
    shell, python = [], []
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\w+\.py)\n", code):
            (folder / named[1]).write_text(code)
        else:
            (shell if language == "sh" else python).append(code)
    (folder / "examples.py").write_text("\n".join(python))
    # A reader would see the worker start before going on.
    started = 'trap "kill -9 $!" EXIT; until grep -q " serves " errors; do kill -0 $!; sleep 0.05; done'
    return "\n".join([*shell, f"{shlex.quote(sys.executable)} examples.py"]).replace(" &\n", f" &\n{started}\n")


@pytest.mark.parametrize("name", ["tools", "sdk", "cli"])
def test_the_examples_print_what_the_page_says(name, user, stack, tmp_path):
    page = (ROOT / "docs" / f"{name}.md").read_text()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = stack.env | {"PATH": path, "USEAGENT_URL": user.url, "USEAGENT_API_KEY": user.key}
    with (tmp_path / "errors").open("w") as errors:
        command = ["sh", "-ec", script_of(page, tmp_path)]
        done = subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=errors, text=True)
    assert done.returncode == 0, (tmp_path / "errors").read_text()
    assert list(filter(None, done.stdout.splitlines())) == re.findall("^# → (.*)", page, re.MULTILINE)
