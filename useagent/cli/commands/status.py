from itertools import islice

import click

from useagent.cli.remote import connect
from useagent.cli.terminal import age, json_option, print_json, print_table, say
from useagent.client.records import Json

SHOWN = 20
LISTS = {
    "queued": ("/runs", {"status": "queued"}),
    "approvals": ("/approvals", {"status": "pending"}),
    "stalled_tasks": ("/tasks", {"stalled": "true"}),
}


@click.command("status")
@json_option
def command(as_json: bool) -> None:
    """Show who holds each sandbox, and what is waiting, on what, since when."""
    client = connect()
    found = {"sandboxes": list(client.pages("/sandboxes", limit=500))}
    for name, (path, query) in LISTS.items():
        found[name] = list(islice(client.pages(path, limit=SHOWN, **query), SHOWN))
    if as_json:
        return print_json(found)
    say(f"Server: {client.url}\n")
    headings = ["run", "held by", "state", "since", "machine", "thread"]
    print_table(headings, map(_sandbox, found["sandboxes"]), empty="No sandbox is running.")
    _section(found["queued"], "Queued runs", {"id": "run", "creator": "creator", "waiting_on": "waiting on"})
    _section(found["approvals"], "Approvals to answer", {"id": "approval", "run_id": "run", "title": "title"})
    stalled = [{**task, "cause": task["stall"]["message"]} for task in found["stalled_tasks"]]
    _section(stalled, "Stalled tasks", {"id": "task", "cause": "cause"})


def _sandbox(sandbox: Json) -> list[object]:
    run = sandbox["run"] or {}
    if sandbox["unanswered_since"]:
        state, since = "not answering", sandbox["unanswered_since"]
    elif sandbox["state"] != "live":
        state, since = sandbox["state"], sandbox["active_at"]
    elif run:
        state, since = f"waiting on {run['waiting_on']}" if run["waiting_on"] else "running", run["started_at"]
    else:
        state, since = "idle", sandbox["active_at"]
    return [
        run.get("id"),
        run.get("creator", sandbox["creator"]),
        state,
        age(since),
        sandbox["machine"],
        sandbox["title"],
    ]


def _section(items: list[Json], title: str, columns: dict[str, str]) -> None:
    if items:
        say(f"\n{title}" + (f" (the newest {SHOWN}):" if len(items) == SHOWN else ":"))
        rows = ([age(item["created_at"]), *(item[name] for name in columns)] for item in items)
        print_table(["since", *columns.values()], rows)
