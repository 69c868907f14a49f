"""`make storm STORM="--runs 10000 --kills 200 --seed 7"`. It needs root, to mount the journals' small disk."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.storms import checker, evidence
from tests.storms.clients import Conversation
from tests.storms.faults import Faults
from tests.storms.workers import Workers
from useagent.journeys.stack import Stack, until


def storm(stack, asked):
    dice, done, kills = random.Random(asked.seed), Counter(), 0
    conversations = [Conversation(stack, f"t{number}", asked.seed) for number in range(asked.threads)]
    workers = Workers(stack)
    until(workers.ready)
    faults, queue = Faults(stack, conversations, workers, dice), []

    def submitted():
        return sum(len(each.commands) for each in conversations)

    def may_go_on():
        return kills < asked.kills or submitted() < asked.runs

    threads = ThreadPoolExecutor(3 * asked.threads + 1)
    viewers = [threads.submit(each.watch, number) for each in conversations for number in (0, 1)]
    users = [threads.submit(each.converse, may_go_on) for each in conversations]
    users.append(threads.submit(workers.keep_asking, may_go_on))
    while may_go_on() and not any(user.done() for user in users):
        # The faults keep pace with the runs, so that they are spread over all of them.
        if kills / asked.kills <= submitted() / asked.runs:
            queue = queue or dice.sample(faults.all, len(faults.all))
            fault = queue.pop()
            kills += fault()
            done[fault.__name__] += 1
            if dice.random() < 0.7:
                stack.wait_ready()
        time.sleep(dice.uniform(0.05, 0.5))
    for user in users:
        user.result()
    tasks, leaks = workers.results(), evidence.unsettled(stack)
    workers.close()
    found = {each.thread_id: evidence.thread_evidence(stack, each) for each in conversations}
    for each in conversations:
        each.last_cursor = len(found[each.thread_id]["log"])
    for viewer in viewers:
        viewer.result(120)
    outcomes = Counter((run["failure"] or {}).get("code", run["status"]) for t in found.values() for run in t["runs"])
    print(f"{submitted()} runs: {dict(outcomes)}\n{len(tasks)} tasks\n{kills} kills among these faults: {dict(done)}")
    return {
        "commands": {key: command for each in conversations for key, command in each.commands.items()},
        "threads": found,
        "tasks": tasks,
        "stray_deaths": faults.stray_deaths,
        "leaks": leaks | evidence.leftovers(stack),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"runs": 1000, "kills": 30, "threads": 8, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    if "STORM_HAS_MOUNTS" not in os.environ:
        command = ["unshare", "--mount", sys.executable, "-m", __package__, *sys.argv[1:]]
        os.execvpe(command[0], command, {**os.environ, "STORM_HAS_MOUNTS": "1"})
    with tempfile.TemporaryDirectory(prefix="useagent-storm-") as folder:
        journals = Path(folder, "keepers")
        journals.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "journals", journals], check=True)
        stack = Stack(Path(folder), USEAGENT_MAX_SANDBOXES=asked.threads, USEAGENT_WEB_PROCESSES=2)
        try:
            broken = list(checker.check(storm(stack.start(), asked)))
        except Exception as error:
            broken = [f"the storm could not finish: {error!r}"]
        finally:
            stack.close()
            subprocess.run(["umount", "--lazy", journals], check=True)
        said = stack.log.read_text()
    if broken or "Traceback" in said:
        print(
            said[max(0, said.find("Traceback") - 500) :][:8000], *broken[:50], "The storm FAILED.", sep="\n", flush=True
        )
        os._exit(1)  # Its users may still be waiting.
    print("Nothing was lost, repeated or leaked.")


main()
