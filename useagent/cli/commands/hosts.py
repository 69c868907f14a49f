import click

from useagent.cli import options
from useagent.cli.listing import listing_group
from useagent.cli.remote import connect
from useagent.cli.terminal import age, say
from useagent.client.records import Json

thread_option = click.option(
    "--thread", "thread_id", callback=options.thread_id, help="In this thread only: its id or page, or one of its runs."
)


@listing_group(
    "/allowed-hosts",
    ["host", "thread", "added", "by"],
    help="List and change the hosts that sandboxes may reach.",
    empty="No hosts yet. Add one: useagent hosts allow HOST",
)
def command(rule: Json) -> list[object]:
    return [rule["host"], rule["thread_id"] or "all", age(rule["created_at"]), rule["creator"]]


@command.command()
@click.argument("hosts", nargs=-1)
@thread_option
@click.option("--all-public", is_flag=True, help="Every public host.")
def allow(hosts: tuple[str, ...], thread_id: str | None, all_public: bool) -> None:
    """Allow hosts, such as example.com, example.com:8443 or '*.example.com'."""
    client = connect()
    for host in _named(hosts, all_public):
        rule = client.request("POST", "/allowed-hosts", {"host": host, "thread_id": thread_id}, repeatable=True)
        say(f"{_label(rule['host'])} is allowed in {'this thread' if thread_id else 'every thread'}.")


@command.command("rm")
@click.argument("hosts", nargs=-1)
@thread_option
@click.option("--all-public", is_flag=True, help="The entry that opens every public host.")
def remove(hosts: tuple[str, ...], thread_id: str | None, all_public: bool) -> None:
    """Take hosts off the list. Open connections to them end."""
    client = connect()
    for host in _named(hosts, all_public):
        rule = next((r for r in client.pages("/allowed-hosts", host=host) if r["thread_id"] == thread_id), None)
        if not rule:
            raise click.ClickException(f"The list has no such entry as {host!r}. `useagent hosts` shows it.")
        client.request("DELETE", f"/allowed-hosts/{rule['id']}")
        say(f"{_label(rule['host'])} is off the list.")


def _named(hosts: tuple[str, ...], all_public: bool) -> list[str]:
    if named := " ".join(hosts).replace(",", " ").split() + ["*"] * all_public:
        return named
    raise click.UsageError("Name a host, or pass --all-public.")


def _label(host: str) -> str:
    return "Every public host" if host == "*" else host
