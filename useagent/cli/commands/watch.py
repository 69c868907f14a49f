import click

from useagent.cli.following import follow
from useagent.cli.options import verbose_option
from useagent.cli.remote import connect, find_run
from useagent.cli.terminal import json_option


@click.command("watch")
@click.argument("run", required=False)
@click.option("--after", metavar="CURSOR", type=click.IntRange(0), default=0, help="Leave out events up to this one.")
@verbose_option
@json_option
def command(run: str | None, after: int, verbose: bool, as_json: bool) -> None:
    """Follow RUN, or else your newest, from its start. Exits with 0 only if it completed."""
    client = connect()
    follow(client, find_run(client, run), as_json=as_json, verbose=verbose, after=after)
