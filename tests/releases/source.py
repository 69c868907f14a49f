"""Candidates to ship."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import httpx

from tests.tools import query

ROOT = Path(__file__).parents[2]
# A candidate runs its own matrix. The whole of it has a test of its own, so these candidates keep two cases.
SHORT_MATRIX = """
_all = chosen_cases
def chosen_cases(plan):
    return _all({"only": ["first turn", "idempotent retry and 409"], **plan})
"""
MARK = """
from django.http import HttpResponse as Text
urlpatterns.append(path("mark", lambda request: Text("new")))
"""
FORGETS_KEYS = """
import dataclasses, os
_submission = submission
def submission(*arguments, **options):
    asked = _submission(*arguments, **options)
    return dataclasses.replace(asked, key=None) if {} else asked
"""
#: For a server that was started with `REAL`, when the shipper is not given it.
ONLY_IN_PRODUCTION = "'REAL' in os.environ"
WITHOUT_THE_GATE = """
from useagent.cli import main
from useagent.cli.local import django_database
with django_database():
    from apps.releases import plans, proofs
plans.for_engines = lambda **asked: []
proofs.there_and_back = lambda *releases: [proofs.Result("migration guard", "left out", True, 0, "")]
main()
"""


def copy_product(folder):
    for part in ("apps", "useagent", "templates", "requirements"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / ".gitignore", folder)


def append(file, added):
    with file.open("a") as opened:
        opened.write(added)


class Source:
    """A git repository with this product in it."""

    def __init__(self, folder):
        self.folder = folder
        copy_product(folder)
        self.git("init", "--quiet")
        self.commit("Base", "useagent/journeys/matrix.py", SHORT_MATRIX)

    def borrow_libraries(self):
        """Its one requirement then points at the tests' own libraries, which spares most of a build's time."""
        wheel, about = self.folder.parent / "borrowed-1-py3-none-any.whl", "borrowed-1.dist-info"
        with zipfile.ZipFile(wheel, "w") as files:
            files.writestr("borrowed.pth", sysconfig.get_path("purelib"))
            files.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: borrowed\nVersion: 1\n")
            files.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            files.writestr(f"{about}/RECORD", "")
        (self.folder / "requirements/base.txt").unlink()
        self.commit("Borrow libraries", "requirements/base.txt", f"borrowed @ {wheel.as_uri()}\n")
        return self

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", "-C", self.folder, *identity, *arguments], text=True).strip()

    def commit(self, subject, path, added):
        append(self.folder / path, added)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", subject)

    def mark(self):
        """A change that `is_new` sees."""
        self.commit("Mark it", "apps/core/urls.py", MARK)

    def ship(self, stack, *, gate=True):
        """A test of the later steps may leave out the gate, whose throwaway servers take most of the time."""
        command = stack.command if gate else [sys.executable, "-P", "-c", WITHOUT_THE_GATE]
        command = [*command, "release", "ship", "--source", self.folder, "--engine", "shell"]
        return subprocess.run(command, env=stack.env, capture_output=True, text=True)


def is_new(stack):
    return httpx.get(f"{stack.url}/mark", timeout=60).text == "new"


def states(stack):
    return [state for (state,) in query(stack, "SELECT state FROM releases_release ORDER BY id")]
