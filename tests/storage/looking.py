"""What the storage tests do behind the API."""

import subprocess

from tests.tools import query
from useagent.journeys.stack import until
from useagent.server.processes import own_code, python


def save(user, run, verb="checkpoint"):
    asked = user.post(f"/threads/{run['thread_id']}/{verb}")
    return until(lambda: (now := user.get(f"/checkpoints/{asked['id']}", wait=20))["status"] != "pending" and now)


def restore(file, home, **settings):
    env = {name: value for name, value in own_code().items() if name != "DATABASE_URL"}
    env |= {"USEAGENT_HOME": str(home), **settings}
    return subprocess.run([*python("useagent"), "restore", file], env=env, capture_output=True, text=True)


def wake(stack, duty):
    query(stack, "SELECT pg_notify('useagent_duties', %s)", f"test duty:{duty}")


def age(stack, run, interval):
    """Move a thread's whole past back in time, in one statement, since retention may look at any moment."""
    statement = """
        WITH shift(thread, span) AS (VALUES (%s::uuid, %s::interval)),
            runs AS (UPDATE runs_run SET finished_at = finished_at - span FROM shift WHERE thread_id = thread),
            saved AS (UPDATE storage_checkpoint SET as_of = as_of - span FROM shift WHERE thread_id = thread)
        UPDATE events_thread SET active_at = active_at - span FROM shift WHERE id = thread
    """
    query(stack, statement, run["thread_id"], interval)


def warnings(user, run):
    return [event["data"] for event in user.events(run, "warning")]
