"""A second thread on a repository of 10,000 files, whose environment is cached, and its diff."""

import random
import statistics
import time
from datetime import datetime

from tests.benchmarks.harness import Figure, serving
from useagent.journeys.forge import Forge

FILES, THREADS = 10_000, 5
#: It makes about 1,000 files and 15 MB.
SETUP = "python3 -m venv --without-pip .venv; cp -r /usr/lib/python3.*/ .venv/packages"
CHANGE = "for file in src/m1/*; do echo changed >> $file; done"


def _files():
    draw = random.Random(1)
    words = [draw.randbytes(4).hex() for _ in range(2000)]
    lines = [" ".join(draw.choices(words, k=6)) for _ in range(20_000)]
    sources = {f"src/m{n // 100}/f{n}.py": "\n".join(draw.choices(lines, k=40)) for n in range(FILES)}
    return {**sources, ".gitignore": ".venv\n", "requirements.txt": "six\n"}


def _thread(user, url):
    """Seconds from the request to the turn's start, and from its end to the patch being in hand."""
    asked = time.time()
    run = user.run(CHANGE, repos=[url], environment="python")
    patch = user.http.get(f"/runs/{run['id']}/diff").content
    in_hand = time.time()
    assert patch.count(b"diff --git") == 100, run["failure"]
    of_turn = [event for event in user.events(run) if event["data"].get("tool_id") == "shell"]
    began, ended = (datetime.fromisoformat(event["at"]).timestamp() for event in (of_turn[0], of_turn[-1]))
    return began - asked, in_hand - ended


def measure():
    with Forge() as forge, serving(USEAGENT_GIT_PRIVATE_HOSTS=forge.host) as (_, user):
        repo = forge.create("acme/large", _files())
        repo.git("repack", "--quiet", "-adb")
        forge.connect(user)
        user.post("/environments", name="python", setup=SETUP)
        yield Figure("First thread on 10,000 files, with set-up: to the turn", _thread(user, repo.url)[0], "s")
        starts, diffs = zip(*(_thread(user, repo.url) for _ in range(THREADS)), strict=True)
        yield Figure("Later thread, environment cached: to the turn", statistics.median(starts), "s", "under 3")
        yield Figure("Its diff of 100 files: captured, stored and fetched", statistics.median(diffs), "s", "under 1")
