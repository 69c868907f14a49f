import re
import sys
from urllib.parse import quote

import click

from useagent.cli.listing import listing_group
from useagent.cli.reading import read_text
from useagent.cli.remote import connect
from useagent.cli.terminal import age, say
from useagent.client.records import Json


def _path(name: str, *more: str) -> str:
    return "/".join(["/secrets", *(quote(part, safe="") for part in (name, *more))])


@listing_group(
    "/secrets",
    ["name", "changed", "usable by"],
    help="List, set and grant secrets, which runs get as environment variables.",
    empty="No secrets yet. Add one: useagent secrets set NAME",
)
def command(secret: Json) -> list[object]:
    return [secret["name"], age(secret["updated_at"]), _users(secret)]


def _users(secret: Json) -> str:
    return "all members" if secret["all_members"] else ", ".join(["owners", *secret["members"]])


@command.command("set", context_settings={"allow_extra_args": True})
@click.argument("name")
@click.pass_context
def store(context: click.Context, name: str) -> None:
    """Set a secret to what is typed, or piped in."""
    if "=" in name or context.args:
        raise click.ClickException("Give only the name, then type or pipe in the value: others can see arguments.")
    value = click.prompt(f"Value of {name}", hide_input=True, err=True) if sys.stdin.isatty() else _piped()
    if re.search(rf"(?m)^\s*(export\s+)?{re.escape(name)}\s*=", value):
        raise click.ClickException(f"This has a line `{name}=...`, as an env file does. Give only the value.")
    connect().request("PUT", _path(name), {"value": value})
    say(f"{name} is set. Give it to a run with --secret {name}.")


def _piped() -> str:
    """One line loses its line end. A file of several, such as a private key, ends with one, as ssh needs it."""
    text = read_text().strip()
    return f"{text}\n" if "\n" in text else text


@command.command("rm")
@click.argument("name")
def remove(name: str) -> None:
    """Delete a secret. Threads that had it go on masking it."""
    connect().request("DELETE", _path(name))
    say(f"{name} is deleted.")


@command.command()
@click.argument("name")
@click.argument("members", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="Every member, present and future.")
def grant(name: str, members: tuple[str, ...], everyone: bool) -> None:
    """Let members give a secret to their runs."""
    if not members and not everyone:
        raise click.UsageError("Name the members, or pass --all.")
    _change(name, "PUT", members, {"all_members": True} if everyone else {})


@command.command()
@click.argument("name")
@click.argument("members", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="Leave it to owners alone.")
def revoke(name: str, members: tuple[str, ...], everyone: bool) -> None:
    """Take a grant back. A run that is under way keeps the value."""
    if not members and not everyone:
        raise click.UsageError("Name the members, or pass --all.")
    _change(name, "DELETE", members, {"all_members": False, "members": []} if everyone else {})


def _change(name: str, method: str, members: tuple[str, ...], change: dict[str, object]) -> None:
    client = connect()
    for member in members:
        client.request(method, _path(name, "members", member))
    now = client.request("PUT", _path(name), change) if change else client.request("GET", _path(name))
    say(f"{name} is usable by {_users(now)}.")
