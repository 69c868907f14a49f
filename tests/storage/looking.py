"""What the storage tests do behind the API."""

from tests.tools import query
from useagent.journeys.stack import until


def save(user, run, verb="checkpoint"):
    asked = user.post(f"/threads/{run['thread_id']}/{verb}")
    return until(lambda: (now := user.get(f"/checkpoints/{asked['id']}", wait=20))["status"] != "pending" and now)


def wake(stack, duty):
    query(stack, "SELECT pg_notify('useagent_duties', %s)", f"test duty:{duty}")


def age(stack, run, interval):
    """Move a thread's whole past back in time."""
    for table, column, key in (
        ("events_thread", "active_at", "id"),
        ("runs_run", "finished_at", "thread_id"),
        ("storage_checkpoint", "as_of", "thread_id"),
    ):
        query(
            stack, f"UPDATE {table} SET {column} = {column} - %s::interval WHERE {key} = %s", interval, run["thread_id"]
        )


def warnings(user, run):
    return [event["data"] for event in user.events(run, "warning")]
