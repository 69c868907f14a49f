"""A storm fails a copy of the product in which a fault has been planted."""

import pytest

from tests.releases.source import FORGETS_KEYS, ROOT, append, copy_product
from tests.storms import checker
from tests.storms.storm import Weather, storm

pytestmark = [pytest.mark.journey, pytest.mark.thorough, pytest.mark.timeout(600)]

WRITES_SOME_OUTPUT = """
_append = Journal.append
def append(self, line):
    for _ in range({} if b'"tool.output"' in line and b"-3 2" in line else 1):
        _append(self, line)
Journal.append = append
"""
PROMPTS_TWICE = """
_prompt = Shell.prompt
async def prompt(self, turn):
    await _prompt(self, turn)
    await _prompt(self, turn)
Shell.prompt = prompt
"""
# It does no harm until a keeper dies: recovery then takes the run for one that never began.
WRITES_AT_THE_END = """
_write = Journal.write
Journal.write = lambda self, **how: b'"type":"seal"' in self._unwritten and _write(self, **how)
"""
SKIPS_AN_EVENT = """
_follow = follow
async def follow(thread_id, after):
    async for page in _follow(thread_id, after):
        if page.after < 20 < page.cursor + 1:
            page = await in_database(log.read, thread_id, 20)
        yield page
"""
KEEPER = "apps/sandboxes/keeper"
BEFORE_A_SEAL = "crash:keeper.before_seal"
#: The file, what is added to it, the storm's fault, and what the checker must say.
PLANTED = {
    "drops a frame": (f"{KEEPER}/journal.py", WRITES_SOME_OUTPUT.format(0), "kill_daphne", "without its real result"),
    "repeats a frame": (f"{KEEPER}/journal.py", WRITES_SOME_OUTPUT.format(2), "kill_daphne", "has the wrong output"),
    "runs a prompt twice": (f"{KEEPER}/shell.py", PROMPTS_TWICE, "kill_daphne", "executed 2 times"),
    "runs a lost run again": (f"{KEEPER}/journal.py", WRITES_AT_THE_END, BEFORE_A_SEAL, "executed 2 times"),
    "forgets keys": ("apps/commands/accept.py", FORGETS_KEYS.format("True"), "kill_daphne", "has 2 runs"),
    "hides events from viewers": ("apps/events/feeds.py", SKIPS_AN_EVENT, "kill_daphne", "differs from the log"),
    "nothing": ("apps/events/feeds.py", "", BEFORE_A_SEAL, None),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_the_checker_finds_what_was_planted(make_stack, tmp_path, fault):
    path, added, strike, complaint = PLANTED[fault]
    copy_product(tmp_path)
    append(tmp_path / path, added)
    stack = make_stack(PYTHONPATH=tmp_path)
    stack.env["PYTHONPATH"] += f":{ROOT}"  # For the workers' tool.
    found = list(checker.check(storm(stack, Weather(runs=40, kills=2, threads=2, faults=(strike,)))))
    assert [line for line in found if complaint in line] if complaint else not found, found
