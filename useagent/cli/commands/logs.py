import click

from useagent.cli.remote import connect, find_run
from useagent.cli.terminal import json_option, plain, print_json, say


@click.command("logs")
@click.argument("run", required=False)
@click.option("--frames", is_flag=True, help="Print every native frame, as JSON.")
@json_option
def command(run: str | None, frames: bool, as_json: bool) -> None:
    """Print what the engine of RUN, or else of your newest, has written to stderr."""
    client, count = connect(), 0
    for each in client.pages(f"/runs/{find_run(client, run).id}/frames"):
        if frames or each["frame"]["type"] == "stderr":
            count += 1
            print_json(each) if frames or as_json else click.echo(plain(each["frame"]["text"]), nl=False)
    if not count:
        say("The engine has written nothing to stderr. `useagent watch` shows the run's own output.", err=True)
