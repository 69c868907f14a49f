import sys
from urllib.parse import quote

import click

from useagent.cli.remote import connect
from useagent.cli.terminal import age, json_option, print_json, print_table, say


@click.group("git-credentials", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Tokens for git hosts. They never enter a sandbox."""
    if not context.invoked_subcommand:
        context.invoke(ls)


@command.command()
@json_option
def ls(as_json: bool) -> None:
    """List the hosts that have a token."""
    found = list(connect().pages("/git-credentials"))
    if as_json:
        return print_json(found)
    rows = [(each["host"], each["username"], age(each["created_at"]), each["api_url"]) for each in found]
    print_table(["host", "username", "age", "api"], rows, empty="None yet. See `useagent git-credentials set -h`.")


@command.command("set")
@click.argument("host")
@click.option("--username", help="If the host wants a certain name with the token.")
@click.option("--api-url", metavar="URL", help="Its GitHub API, if that is not at the usual place.")
def store(host: str, **options: str | None) -> None:
    """Store the token for HOST, such as github.com. It is asked for, or read from stdin."""
    client = connect()
    if sys.stdin.isatty():
        token = click.prompt("Token", hide_input=True, err=True)
    else:
        token = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    given = {"host": host, "token": token, **{name: value for name, value in options.items() if value}}
    say(f"Stored the token for {client.request('POST', '/git-credentials', given, repeatable=True)['host']}.")


@command.command()
@click.argument("host")
def rm(host: str) -> None:
    """Forget the token for HOST."""
    connect().request("DELETE", f"/git-credentials/{quote(host, safe='')}")
    say(f"Forgot the token for {host}.")
