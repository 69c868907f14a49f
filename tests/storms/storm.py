"""Users and faults at once, on a running stack."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from tests.storms import evidence
from tests.storms.clients import Conversation
from tests.storms.faults import EVERY_FAULT, Faults
from tests.storms.workers import Workers
from useagent.journeys.stack import until


class Weather(NamedTuple):
    runs: int = 1000
    kills: int = 30
    threads: int = 8
    seed: int = 1
    faults: tuple[str, ...] = EVERY_FAULT


def storm(stack, asked):
    """Returns the evidence for the checker."""
    # How often the pace is rolled depends on timing, so it has dice of its own.
    dice, pace, done, kills = random.Random(asked.seed), random.Random(asked.seed), Counter(), 0
    conversations = [Conversation(stack, f"t{number}", asked.seed) for number in range(asked.threads)]
    workers = Workers(stack)
    until(workers.ready)
    faults, queue = Faults(stack, conversations, workers, asked.seed), []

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
        if kills * asked.runs <= submitted() * asked.kills:
            queue = queue or dice.sample(asked.faults, len(asked.faults))
            fault = queue.pop()
            kills += faults.strike(fault)
            done[fault] += 1
            if dice.random() < 0.7:
                stack.wait_ready()
        time.sleep(pace.uniform(0.05, 0.5))
    for user in as_completed(users):  # One that has failed must be heard first: the others would go on for ever.
        user.result()
    stack.wait_ready()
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
