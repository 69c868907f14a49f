from urllib.parse import quote

import click

from apps.sandboxes.keeper.git.remotes import host_in
from useagent.cli.listing import listing_group
from useagent.cli.reading import read_key
from useagent.cli.remote import connect
from useagent.cli.terminal import age, say
from useagent.client.records import Json


@listing_group(
    "/git-credentials",
    ["host", "username", "age", "api"],
    help="Tokens for git hosts. They never enter a sandbox.",
    empty="None yet. See `useagent git-credentials set -h`.",
)
def command(each: Json) -> list[object]:
    return [each["host"], each["username"], age(each["created_at"]), each["api_url"]]


@command.command("set")
@click.argument("host")
@click.option("--username", help="If the host wants a certain name with the token.")
@click.option("--api-url", metavar="URL", help="Its GitHub API, if that is not at the usual place.")
def store(host: str, **options: str | None) -> None:
    """Store the token for HOST, such as github.com. It is asked for, or read from stdin."""
    client = connect()
    given = {"host": host, "token": read_key("Token"), **{name: value for name, value in options.items() if value}}
    say(f"Stored the token for {client.request('POST', '/git-credentials', given, repeatable=True)['host']}.")


@command.command()
@click.argument("host", type=host_in)
def rm(host: str) -> None:
    """Forget the token for HOST."""
    connect().request("DELETE", f"/git-credentials/{quote(host, safe='')}")
    say(f"Forgot the token for {host}.")
