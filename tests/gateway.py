"""Calls to gateway tools from shell runs."""

import json
import shlex


def call(name, /, **arguments):
    return f"useagent-tool {name} {shlex.quote(json.dumps(arguments))}"


def answers(run):
    """What each tool of an ended run printed."""
    assert run["status"] == "completed", run
    return [json.loads(line) for line in run["result"].splitlines() if line.startswith("{")]


def use(user, name, /, **arguments):
    return answers(user.run(call(name, **arguments)))[0]


def errors(user, *commands, **request):
    """Run them all, whatever each returns, and give the lines that they printed."""
    run = user.run("\n".join([*commands, "true"]), **request)
    assert run["status"] == "completed", run
    return run["result"].splitlines()
