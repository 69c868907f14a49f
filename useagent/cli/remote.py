"""For commands that work through the API. The command group prints the SDK's errors in one line."""

import re

import click

from useagent.client.blocking import Client, RunHandle
from useagent.client.errors import ApiError

#: Somebody at a terminal should soon hear that no server is there. Following a run has far more patience.
PATIENCE_SECONDS = 3
_ID = re.compile("[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def connect() -> Client:
    return Client(patience=PATIENCE_SECONDS)


def ids_in(text: str) -> list[str]:
    """The ids in what was typed or pasted, such as a page's address."""
    if found := _ID.findall(text.lower()):
        return found
    raise click.ClickException(f"{text!r} is not an id. `useagent ls` lists runs.")


def find_run(client: Client, reference: str | None) -> RunHandle:
    """A run by its id or page, a thread's newest run, or with no reference the caller's own newest."""
    if reference is None:
        return _newest(client, "You have no runs yet.", creator=client.request("GET", "/me")["name"])
    wanted = ids_in(reference)[-1]
    try:
        return client.get_run(wanted)
    except ApiError as error:
        if error.status != 404:
            raise
    return _newest(client, f"There is no run or thread {wanted}.", thread_id=wanted)


def _newest(client: Client, otherwise: str, **filters: str) -> RunHandle:
    for run in client.pages("/runs", limit=1, **filters):
        return client.get_run(run["id"])
    raise click.ClickException(otherwise)
