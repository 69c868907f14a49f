import uuid
from typing import Any

import click

from useagent.cli.remote import connect, find_run
from useagent.cli.terminal import json_option, plain, print_json
from useagent.client.blocking import Client

reference = click.argument("reference", metavar="THREAD")


@click.group("thread")
def command() -> None:
    """Checkpoint, pause, fork or delete a thread. THREAD is its id, its page, or one of its runs."""


@command.command()
@reference
@json_option
def checkpoint(reference: str, as_json: bool) -> None:
    """Save its workspace and its engine's state."""
    _show(_save(connect(), reference, "checkpoint"), "Saved", as_json)


@command.command()
@reference
@json_option
def pause(reference: str, as_json: bool) -> None:
    """Save it, and remove its workspace. A reply resumes it."""
    _show(_save(connect(), reference, "pause"), "Paused", as_json)


@command.command()
@reference
@click.argument("prompt")
@json_option
def fork(reference: str, prompt: str, as_json: bool) -> None:
    """Start a new thread from its present state, with PROMPT as the first run."""
    client = connect()
    path = f"/checkpoints/{_save(client, reference, 'checkpoint')['id']}/fork"
    run = client.request("POST", path, {"prompt": prompt}, key=str(uuid.uuid4()))
    print_json(run) if as_json else click.echo(f"Forked. To follow it: useagent watch {plain(run['id'])}")


@command.command()
@reference
@click.confirmation_option(prompt="Delete its runs, log, files and checkpoint for good?")
def delete(reference: str) -> None:
    """Delete it for good."""
    client = connect()
    client.request("DELETE", f"/threads/{find_run(client, reference).run.thread_id}")
    click.echo("Deleted.")


def _save(client: Client, reference: str, verb: str) -> dict[str, Any]:
    found = client.request("POST", f"/threads/{find_run(client, reference).run.thread_id}/{verb}", repeatable=True)
    while found["status"] == "pending":
        found = client.request("GET", f"/checkpoints/{found['id']}", params={"wait": 20})
    if found["failure"]:
        raise click.ClickException(plain(found["failure"]))
    return found


def _show(saved: dict[str, Any], done: str, as_json: bool) -> None:
    print_json(saved) if as_json else click.echo(f"{done}: {saved['size']:,} bytes in storage.")
