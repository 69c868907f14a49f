import os
import sys

import click

from useagent.cli.reading import bare_key, read_key, read_text
from useagent.cli.remote import PATIENCE_SECONDS
from useagent.cli.terminal import say
from useagent.client import credentials
from useagent.client.blocking import Client
from useagent.client.errors import ApiError


@click.command("login")
@click.argument("url")
@click.option("--new-key", is_flag=True, help="Ask for a key even if one is saved for this server.")
def command(url: str, new_key: bool) -> None:
    """Use the server at URL from now on. The API key is asked for, or read from stdin."""
    url = credentials.clean_url(url)
    if url.startswith("http://") and not credentials.is_local(url):
        say("Warning: over http://, the key crosses the network unencrypted.", err=True)
    piped = "" if sys.stdin.isatty() else read_text()
    key = bare_key(piped) or (None if new_key else credentials.saved_key(url))
    if not key and sys.stdin.isatty():
        key = read_key(f"An API key for {url}")
    if not key:
        raise click.ClickException("No key was given. Pipe it in, or run this at a terminal.")
    try:
        me = Client(url, key, patience=PATIENCE_SECONDS).request("GET", "/me")
        who = f"as {me['name']} ({me['role']} of {me['organization']})"
    except ApiError as error:
        if error.code != "permission_denied":
            raise
        who = "with a worker's key"
    credentials.save(url, key)
    say(f"Using {url} {who}.")
    for name in filter(os.environ.get, ("USEAGENT_URL", "USEAGENT_API_KEY")):
        say(f"Warning: {name} is set, and overrides what was saved.", err=True)
