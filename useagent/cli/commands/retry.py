import click

from useagent.cli.following import follow
from useagent.cli.options import verbose_option
from useagent.cli.remote import connect, find_run
from useagent.cli.terminal import json_option, print_json, say


@click.command("retry")
@click.argument("run")
@click.option("-d", "--detach", is_flag=True, help="Print the new run's id, and do not follow it.")
@verbose_option
@json_option
def command(run: str, detach: bool, verbose: bool, as_json: bool) -> None:
    """Ask what RUN asked again, in its thread, and follow that. A run has one retry, however often you ask."""
    client = connect()
    handle = find_run(client, run).retry()
    if not detach:
        follow(client, handle, as_json=as_json, verbose=verbose)
    print_json(handle.run) if as_json else say(handle.id)
