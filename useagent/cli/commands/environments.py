from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import click

from useagent.cli.listing import listing_group
from useagent.cli.options import pairs, words
from useagent.cli.reading import read_text
from useagent.cli.remote import connect
from useagent.cli.terminal import say
from useagent.client.errors import ApiError
from useagent.client.records import Json


def _path(name: str) -> str:
    return f"/environments/{quote(name.strip(), safe='')}"


@listing_group(
    "/environments",
    ["name", "variables", "secrets", "setup"],
    help="How workspaces are made ready for work.",
    empty="None yet. See `useagent environments set -h`.",
)
def command(each: Json) -> list[object]:
    return [each["name"], " ".join(each["variables"]), " ".join(each["secrets"]), each["setup"]]


@command.command("set")
@click.argument("name")
@click.option("--setup", metavar="SCRIPT", help="What to run after the clone.")
@click.option("--setup-file", type=click.File("rb"), help="The same, from a file.")
@click.option("--var", "variables", metavar="NAME=VALUE", multiple=True, callback=pairs)
@click.option("--secret", "secrets", metavar="NAME", multiple=True, callback=words, help="Only set-up sees it.")
@click.option("--folder", "folders", type=Path, multiple=True, help="An approved folder of the server, read-only.")
@click.option("--lock-file", "lock_files", metavar="PATTERN", multiple=True, help="Set up again when it changes.")
@click.option("--image", help="For providers that run containers.")
def store(name: str, setup_file: IO[bytes] | None, **options: Any) -> None:
    """Make an environment, or change the parts of it that are given."""
    if setup_file:
        if options["setup"] is not None:
            raise click.UsageError("Give --setup or --setup-file, not both.")
        options["setup"] = script = read_text(setup_file)
        if not script.strip():
            raise click.ClickException(f"{setup_file.name} is empty. To remove the script, give --setup ''.")
    options["folders"] = [str(folder) for folder in options["folders"]]
    given = {field: value for field, value in options.items() if value or value == ""}
    client = connect()
    try:
        client.request("PATCH", _path(name), given, repeatable=True)
    except ApiError as error:
        if error.status != 404:
            raise
        client.request("POST", "/environments", {"name": name, **given})
    say(f"Stored {name}. Use it with: useagent run -e {name} ...")


@command.command("clear-cache")
@click.argument("name")
def clear_cache(name: str) -> None:
    """Make the next thread run set-up again."""
    connect().request("DELETE", f"{_path(name)}/cache")
    say(f"Cleared the cache of {name}.")


@command.command()
@click.argument("name")
def rm(name: str) -> None:
    """Delete an environment."""
    connect().request("DELETE", _path(name))
    say(f"Deleted {name}.")
