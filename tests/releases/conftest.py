import shutil
import subprocess

import pytest

from tests.environment import ROOT

# A candidate runs its own matrix. The whole of it has a test of its own, so these candidates keep two cases.
SHORT_MATRIX = """
_all = chosen_cases
def chosen_cases(plan):
    return _all({"only": ["first turn", "idempotent retry and 409"], **plan})
"""


class Source:
    """A git repository with this product in it."""

    def __init__(self, folder):
        self.folder = folder
        for part in ("apps", "useagent", "templates", "requirements"):
            shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
        self.git("init", "--quiet")
        self.commit("Base", "useagent/journeys/matrix.py", SHORT_MATRIX)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", "-C", self.folder, *identity, *arguments], text=True).strip()

    def commit(self, subject, path, added):
        with (self.folder / path).open("a") as file:
            file.write(added)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", subject)

    def ship(self, stack):
        return stack.cli("release", "ship", "--source", str(self.folder), "--engine", "shell")


@pytest.fixture
def source(tmp_path):
    return Source(tmp_path / "source")
