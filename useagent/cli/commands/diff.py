import shutil
import sys
import tempfile

import click

from useagent.cli.remote import connect, find_run
from useagent.cli.terminal import json_option, one_line, print_json, say


@click.command("diff")
@click.argument("run", required=False)
@click.option("--thread", "whole", is_flag=True, help="All that the run's thread has changed.")
@json_option
def command(run: str | None, whole: bool, as_json: bool) -> None:
    """Print what a run changed, as a patch for `git apply`. By default, your newest run."""
    client = connect()
    found = find_run(client, run).run
    path = f"/threads/{found['thread_id']}/diff" if whole else f"/runs/{found['id']}/diff"
    # All of it comes first: `git apply` would take a patch that was cut off between two files.
    with tempfile.TemporaryFile() as patch:
        client.download(path, patch)
        if not patch.tell():
            say("Nothing was changed.", err=True)
        patch.seek(0)
        left_out = patch.readline(2**16).decode(errors="replace") if patch.read(2) == b"# " else ""
        patch.seek(0)
        if as_json:
            print_json(
                {
                    "run_id": found["id"],
                    "thread_id": found["thread_id"],
                    "diff": patch.read().decode(errors="surrogateescape"),
                }
            )
        elif sys.stdout.isatty():
            for line in patch:
                say(line.decode(errors="replace").removesuffix("\n").removesuffix("\r"))
        else:
            shutil.copyfileobj(patch, sys.stdout.buffer)
    if left_out:
        raise click.ClickException(one_line(f"The patch is not the whole change. {left_out}"))
