"""Ways to look behind a real server's API."""

import os
import signal

import psycopg

from useagent.journeys.stack import until
from useagent.journeys.user import User


def owner_of(stack):
    return User(stack.url, stack.api_key)


def query(stack, statement, *parameters):
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


def workspace(stack, run):
    """The host folder that the run sees as /workspace."""
    statement = "SELECT id FROM sandboxes_workspace WHERE thread_id = %s AND NOT abandoned"
    [(found,)] = until(lambda: query(stack, statement, run["thread_id"]))
    return stack.home / "workspaces" / str(found) / "workspace"


def sandbox_id(stack, run):
    statement = "SELECT id FROM sandboxes_sandbox WHERE thread_id = %s AND state != 'ended'"
    return str(until(lambda: query(stack, statement, run["thread_id"]))[0][0])


def keeper_pid(stack, run):
    return until(lambda: stack.keepers().get(sandbox_id(stack, run)))


def kill_keeper(stack, run):
    sandbox = sandbox_id(stack, run)
    os.kill(keeper_pid(stack, run), signal.SIGKILL)
    until(lambda: sandbox not in stack.keepers())


def gate(name):
    """Shell code that waits until the test makes a file of this name in the workspace."""
    return f"until [ -e {name} ]; do sleep 0.02; done"
