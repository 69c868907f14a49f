"""Has a release run its own journeys, as its own subprocess, and reads the results."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from apps.releases.build import Refused
from apps.releases.pointer import Shelf
from useagent.journeys.stack import Stack
from useagent.server.crew import release_python
from useagent.server.processes import die_with_parent


class Result(NamedTuple):
    column: str
    case: str
    passed: bool
    seconds: float
    log: str


def journeys(shelf: Shelf, release: str, column: str, plan: dict[str, Any]) -> Iterator[Result]:
    """`plan` is as `useagent.journeys` takes it. It goes by stdin, since it may hold keys."""
    command, env = release_python(shelf, release, "useagent.journeys")
    pipe, passed = subprocess.PIPE, True
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=errors, preexec_fn=die_with_parent) as child,
    ):
        assert child.stdin and child.stdout
        child.stdin.write(json.dumps(plan).encode())
        child.stdin.close()
        for line in child.stdout:
            result = Result(column, **json.loads(line))
            passed &= result.passed
            yield result
        if child.wait() and passed:
            errors.seek(0)
            yield Result(column, "start", False, 0, errors.read()[-4000:])


def check_order(shelf: Shelf, candidate: str) -> None:
    """The candidate compares its own migrations with those applied here. It changes nothing."""
    command, env = release_python(shelf, candidate, "django")
    code = "from useagent.boot import pending_migrations; pending_migrations()"
    env["DJANGO_SETTINGS_MODULE"] = "useagent.settings"
    done = subprocess.run([*command, "shell", "--no-imports", "-c", code], env=env, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].rpartition("SetupError: ")[2]
        raise Refused(f"It cannot run on this database. {cause}")


def there_and_back(shelf: Shelf, current: str, candidate: str) -> Iterator[Result]:
    """On one throwaway database: the current release, then the candidate's migrations, then the current again."""
    with tempfile.TemporaryDirectory(prefix="useagent-rollback-") as home:
        for name, release in (("1. before", current), ("2. upgraded", candidate), ("3. rolled back", current)):
            stack = Stack(Path(home))
            stack.command, env = release_python(shelf, release, "useagent")
            stack.env["PYTHONPATH"] = env["PYTHONPATH"]
            try:
                with stack:
                    plan = {"url": stack.url, "key": stack.api_key, "only": ["first turn"]}
                    for result in journeys(shelf, release, "migration guard", plan):
                        yield result._replace(case=f"{name}: {result.case}")
            except RuntimeError as error:
                yield Result("migration guard", f"{name}: boot", False, 0, str(error))
                return
