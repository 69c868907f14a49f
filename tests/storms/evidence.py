"""Gathers what the checker needs, once the storm has passed."""

from contextlib import suppress

import psutil

from tests.tools import query, workspace
from useagent.journeys.stack import until


def _settled(look):
    """What is still there after the stack has had time to clear it."""
    with suppress(TimeoutError):
        until(lambda: not look(), 60)
    return look()


def thread_evidence(stack, conversation):
    user, runs = conversation.user, []
    page = f"/runs?thread_id={conversation.thread_id}&limit=500"
    while page:
        found = user.get(page)
        runs += found["results"]
        page = found["next"]
    marks = workspace(stack, runs[0]) / "marks"
    return {
        "runs": runs,
        "log": user.log(conversation.thread_id),
        "viewers": conversation.viewers,
        "marks": marks.read_text() if marks.exists() else "",
        "killed": conversation.killed,
    }


def unsettled(stack):
    return {
        "open runs": _settled(lambda: query(stack, "SELECT id::text FROM runs_run WHERE sealed_at IS NULL")),
        "outbox rows": _settled(lambda: query(stack, "SELECT kind, last_error FROM core_outboxrow")),
        "journals": _settled(lambda: [str(path) for path in stack.home.glob("keepers/*/journal/*")]),
    }


def leftovers(stack):
    """It stops the stack."""
    standing = "SELECT id::text FROM sandboxes_sandbox WHERE state != 'ended'"
    clients = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"

    def strays():
        return sorted(stack.keepers().keys() ^ {row[0] for row in query(stack, standing)})

    found = {"keepers": _settled(strays), "connections": max(0, query(stack, clients)[0][0] - 40)}
    stack.close()
    return {**found, "processes": _settled(lambda: _processes(stack))}


def _processes(stack):
    """Whatever still has the home in its environment, its arguments or its working folder."""
    ours = psutil.process_iter(["pid", "cmdline", "cwd", "environ", "status"])
    return [
        each.info["cmdline"] for each in ours if each.info["status"] != "zombie" and str(stack.home) in str(each.info)
    ]
