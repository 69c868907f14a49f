import codecs
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import click

from useagent.cli.options import pairs, words
from useagent.cli.remote import connect
from useagent.cli.terminal import json_option, print_json, print_table, say
from useagent.client.errors import ApiError


def _path(name: str) -> str:
    return f"/environments/{quote(name, safe='')}"


@click.group("environments", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """How workspaces are made ready for work."""
    if not context.invoked_subcommand:
        context.invoke(ls)


@command.command()
@json_option
def ls(as_json: bool) -> None:
    """List them."""
    found = list(connect().pages("/environments"))
    if as_json:
        return print_json(found)
    rows = [(each["name"], " ".join(each["variables"]), " ".join(each["secrets"]), each["setup"]) for each in found]
    print_table(["name", "variables", "secrets", "setup"], rows, empty="None yet. See `useagent environments set -h`.")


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
        options["setup"] = _read(setup_file)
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


def _read(file: IO[bytes]) -> str:
    data = file.read()
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise click.ClickException(f"{file.name} is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None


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
