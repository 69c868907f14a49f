from datetime import UTC, datetime, timedelta

import click

from useagent.cli.listing import listing_group
from useagent.cli.options import words
from useagent.cli.remote import connect
from useagent.cli.terminal import age, json_option, print_json, say
from useagent.client.records import Json


@listing_group(
    "/keys",
    ["prefix", "member", "age", "expires (UTC)", "limited to", "name"],
    help="List, create and revoke API keys. An owner sees everybody's.",
)
def command(key: Json) -> list[object]:
    expires, scopes = (key["expires_at"] or "")[:16], " ".join(key["scopes"])
    return [key["prefix"], key["member"], age(key["created_at"]), expires, scopes, key["name"]]


@command.command()
@click.argument("name")
@click.option("--days", type=click.FloatRange(0, 36_500, min_open=True), help="Let it expire after so many days.")
@click.option("--tool", "tools", multiple=True, callback=words, help="Limit it to serving this tool, or `*` for all.")
@json_option
def create(name: str, days: float | None, tools: list[str], as_json: bool) -> None:
    """Make a key that acts as you. It is printed this once."""
    expires_at = (datetime.now(UTC) + timedelta(days=days)).isoformat() if days else None
    body = {"name": name, "expires_at": expires_at, "scopes": [f"tools:{tool}" for tool in tools]}
    made = connect().request("POST", "/keys", body)
    print_json(made) if as_json else say(made["key"])


@command.command()
@click.argument("key")
def revoke(key: str) -> None:
    """End the key that has this name, prefix or id."""
    client = connect()
    found = [each for each in client.pages("/keys") if key.strip() in (each["id"], each["name"], each["prefix"])]
    if len(found) != 1:
        cause = "Several keys have that name: give a prefix." if found else "No key has that name, prefix or id."
        raise click.ClickException(f"{cause} `useagent keys` lists them.")
    client.request("DELETE", f"/keys/{found[0]['id']}")
    say(f"Revoked {found[0]['name']} ({found[0]['prefix']}).")
