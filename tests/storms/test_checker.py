"""The checker passes a real, calm thread, and fails it for each fault that is planted in the evidence."""

import copy
from itertools import count

import pytest

from tests.storms import checker, evidence
from tests.storms.clients import Conversation
from useagent.journeys.stack import until


@pytest.fixture(scope="module")
def calm(shared_stack):
    stack = shared_stack if shared_stack.running else shared_stack.start()
    conversation, rounds = Conversation(stack, "calm", 1), count()
    conversation.converse(lambda: next(rounds) < 2)
    user, wanted = conversation.user, len(conversation.commands)
    until(lambda: sum(event["kind"] == "run.sealed" for event in user.log(conversation.thread_id)) == wanted)
    conversation.last_cursor = len(user.log(conversation.thread_id))
    conversation.watch(0)
    conversation.watch(1)
    threads = {"t": evidence.thread_evidence(stack, conversation)}
    return {"commands": conversation.commands, "threads": threads, "tasks": [], "stray_deaths": 0, "leaks": {}}


def lose(run):
    run.update(status="failed", failure={"code": "sandbox_lost"})


def first(thread, kind):
    return next(event for event in thread["log"] if event["kind"] == kind)


PLANTED = {
    "has 0 runs": lambda whole, thread: thread["runs"].pop(),
    "was answered with": lambda whole, thread: whole["commands"]["calm-0"]["run_ids"].append("another"),
    "executed 2 times": lambda whole, thread: thread.update(marks=thread["marks"] + "in calm-0\n"),
    "overlapped": lambda whole, thread: thread.update(marks="in calm-0\nin calm-1\nout calm-0\nout calm-1\n"),
    "acceptance order": lambda whole, thread: thread.update(marks="in calm-1\nout calm-1\nin calm-0\nout calm-0\n"),
    "viewer 1 differs": lambda whole, thread: thread["viewers"][1].pop(3),
    "have a hole": lambda whole, thread: thread["log"].pop(1),
    "wrong output": lambda whole, thread: first(thread, "tool.output")["data"].update(text="?"),
    "has the outcomes": lambda whole, thread: thread["log"].append(first(thread, "run.finished")),
    "without its real result": lambda whole, thread: thread["runs"][-1].update(result=""),
    "though their sandboxes lived": lambda whole, thread: lose(thread["runs"][0]),
    "a task ended as": lambda whole, thread: whole["tasks"].append({"status": "failed", "output": None, "number": 1}),
    "leaked journals": lambda whole, thread: whole["leaks"].update(journals=["one"]),
}


def test_a_calm_thread_passes(calm):
    assert list(checker.check(calm)) == []


@pytest.mark.parametrize("complaint", PLANTED)
def test_a_planted_fault_is_found(calm, complaint):
    spoiled = copy.deepcopy(calm)
    PLANTED[complaint](spoiled, spoiled["threads"]["t"])
    assert any(complaint in line for line in checker.check(spoiled))
