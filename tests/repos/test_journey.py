"""The manual's main example, with a real engine and the backend killed at each step."""

import queue
import threading

import pytest

from tests.repos.tools import apply, completed, diff, files_in
from tests.tools import gate, workspace
from useagent.journeys.model import ScriptedModel
from useagent.journeys.script import edit, recall, shell, wait
from useagent.journeys.stack import until

PROJECT = {
    "shop.py": "from money import cents\n\n\ndef total(price, count):\n    return cents(price) + count\n",
    "test_shop.py": (
        "import unittest\nfrom shop import total\n\n\nclass Shop(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total(1.5, 2), 300)\n"
    ),
    "vendor/money.py": "def cents(amount):\n    return round(amount * 100)\n",
    ".gitignore": ".venv\n",
}
SETUP = "python3 -m venv --without-pip .venv\ncp vendor/money.py .venv/lib/python3*/site-packages/"
CHECK = ".venv/bin/python -m unittest"
CRASH_POINTS = ["setup.before_cached", "blob.before_write", "diff.before_commit", "finalize.before_commit"]
CRASH_POINTS += ["pull_request.before_request", "pull_request.after_request", "pull_request.after_commit"]


class Steps:
    """Holds each step the first time that it comes, while the backend is killed."""

    def __init__(self):
        self._reached, self._released = queue.Queue(), {}

    def hold(self, name):
        if name not in self._released:
            self._released[name] = threading.Event()
            self._reached.put(name)
        return self._released[name].wait(120)

    def intercept(self, method, path):
        if method == "POST" and path.endswith("-pack"):
            self.hold("push" if "receive" in path else "clone")

    def kill_during(self, stack, name):
        assert self._reached.get(timeout=120) == name
        stack.kill()
        self._released[name].set()
        stack.start()


@pytest.mark.journey
@pytest.mark.timeout(400)
def test_one_tested_pull_request_despite_a_sigkill_at_each_step(stack, user, shared_forge, team, tmp_path):
    forge, steps = shared_forge, Steps()
    repo, pulls = forge.create(f"{team}/shop", PROJECT), forge.github.pulls[f"{team}/shop"]

    def useagent(*arguments, stdin=""):
        done = stack.cli(*arguments, stdin=stdin, USEAGENT_API_KEY=user.key)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def counted(name):
        return f"echo {name} >> ~/steps; {gate(f'~/{name}-may-end')}"

    def kill_at_gate(name):
        home = workspace(stack, run).with_name("home")
        until(lambda: (home / "steps").exists() and name in (home / "steps").read_text(), 120)
        stack.kill()
        (home / f"{name}-may-end").touch()
        stack.start()

    with ScriptedModel() as model:
        model.connect(user, "opencode")
        useagent("git-credentials", "set", forge.host, stdin=f"{forge.token}\r\n")
        useagent("environments", "set", "python", "--setup", f"{SETUP}\n{counted('setup')}")
        fix = edit("shop.py", "    return cents(price) + count", "    return cents(price) * count")
        prompt = model.script(shell(CHECK), wait(lambda: steps.hold("turn")), fix, recall(r"152 != 300"))
        forge.intercept, armed = steps.intercept, [stack.arm(point) for point in CRASH_POINTS]
        options = ("--repo", repo.url, "-e", "python", "--verify", f"{CHECK}\n{counted('verify')}", "--pr", "-d")
        run = user.get(f"/runs/{useagent('run', f'Fix the failing test. {prompt}', *options)}")
        steps.kill_during(stack, "clone")
        kill_at_gate("setup")
        steps.kill_during(stack, "turn")
        kill_at_gate("verify")
        steps.kill_during(stack, "push")
        run = completed(user.wait(run, 180))

    assert [point.name for point in armed if point.exists()] == []
    assert run["result"] == "152 != 300"
    assert (workspace(stack, run).with_name("home") / "steps").read_text() == "setup\nverify\n"
    assert [(pull["html_url"], pull["draft"]) for pull in pulls] == [(run["pull_request_url"], True)]
    assert [path for method, path, _ in forge.requests if method != "GET" and f"{team}/shop/pulls" in path] == [
        f"/api/v3/repos/{team}/shop/pulls"
    ]
    branch = pulls[0]["head"]["ref"]
    assert repo.git("rev-list", "--count", f"main..{branch}") == "1"
    patch, mine = diff(user, run), repo.clone(tmp_path / "mine")
    apply(mine, patch)
    fixed = (mine / "shop.py").read_text()
    assert files_in(patch) == ["shop.py"] and "cents(price) * count" in fixed
    assert repo.git("show", f"{branch}:shop.py") == fixed.strip()
    for kind in ("diff.captured", "branch.pushed", "pull_request.published", "run.finished"):
        assert len(user.events(run, kind)) == 1
