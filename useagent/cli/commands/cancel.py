from contextlib import suppress
from typing import Any

import click

from useagent.cli.options import filter_query, run_filters
from useagent.cli.remote import connect, ids_in
from useagent.cli.terminal import json_option, print_json, say
from useagent.client.errors import WaitTimeout

STOP_SECONDS = 30


@click.command("cancel")
@click.argument("runs", nargs=-1)
@run_filters
@click.option("--all", "everything", is_flag=True, help="Every run of the organization that has not ended.")
@json_option
def command(runs: tuple[str, ...], everything: bool, as_json: bool, **filters: Any) -> None:
    """Cancel RUNS and wait for them to stop, or cancel all that match the filters."""
    query = filter_query(**filters)
    if bool(runs) + bool(query) + everything != 1:
        raise click.UsageError("Give one of these: run ids, filters, or --all.")
    client = connect()
    if not runs:
        done = client.request("POST", "/runs/cancel", query or {"status": "queued,running"})
        return print_json(done) if as_json else say(f"Runs cancelled: {done['cancelled']}.")
    handles = [client.get_run(ids_in(each)[-1]) for each in runs]
    for handle in handles:
        handle.cancel()
    with suppress(WaitTimeout):
        list(client.as_completed(handles, STOP_SECONDS, raise_on_stall=False))
    if as_json:
        return print_json([handle.run for handle in handles])
    states = {"cancelled": "is cancelled", "running": "has been asked to stop, and has not yet"}
    for handle in handles:
        say(f"Run {handle.id} {states.get(handle.run.status, f'had already {handle.run.status}')}.")
