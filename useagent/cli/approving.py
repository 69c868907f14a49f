"""Showing an approval, and answering it."""

import select
import sys
import termios

import click

from useagent.cli.terminal import literal
from useagent.client.blocking import Client
from useagent.client.errors import ApiError
from useagent.client.handles import STREAM_PATIENCE_SECONDS
from useagent.client.records import Json

LOOK_SECONDS = 1
ANSWERS = {
    **dict.fromkeys(("y", "yes"), ("allow", "once")),
    **dict.fromkeys(("a", "always"), ("allow", "thread")),
    **dict.fromkeys(("n", "no"), ("deny", "once")),
}


def describe(approval: Json) -> str:
    """All that would be allowed. Its lines are marked, so that none can pass for the command's own."""
    detail = approval.get("detail") or ""
    lines = [] if detail == approval["title"] else [f"  | {literal(line)}" for line in detail.split("\n") if detail]
    return "\n".join([f"Approval needed: {literal(approval['title'])}", *lines])


def ask(client: Client, approval_id: str) -> None:
    """Ask at the terminal, until there is an answer here or elsewhere."""
    path = f"/approvals/{approval_id}"

    def pending() -> bool:
        return client.request("GET", path, patience=STREAM_PATIENCE_SECONDS)["status"] == "pending"

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Keys pressed before the question must not answer it.
    while pending():
        click.echo("Allow it? [y]es, [n]o, [a]lways in this thread: ", nl=False, err=True)
        while not select.select([sys.stdin], [], [], LOOK_SECONDS)[0]:
            if not pending():
                return click.echo(err=True)
        if not (line := sys.stdin.readline()):
            return click.echo(f"\nAnswer later with: useagent approve {approval_id}", err=True)
        if answer := ANSWERS.get(line.strip().lower()):
            body = {"decision": answer[0], "scope": answer[1]}
            try:
                client.request("POST", path, body, repeatable=True, patience=STREAM_PATIENCE_SECONDS)
            except ApiError as error:  # Another answer came first, or this key may not answer. The run goes on.
                click.echo(literal(error.detail), err=True)
            return
