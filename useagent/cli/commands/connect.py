import os
import sys

import click

from apps.engines.providers import canonical, provider_named
from useagent import config
from useagent.cli.commands.engines import install_here
from useagent.cli.reading import bare_key, read_text
from useagent.cli.remote import connect
from useagent.cli.terminal import say
from useagent.client.blocking import Client


@click.command("connect")
@click.argument("provider")
@click.option("--base-url", help="The API's address. Needed for any provider but the four named.")
@click.option("--model", help="For runs that name no model.")
@click.option("--engine", help="Another engine than the provider's own. opencode can use any provider.")
@click.option("--check/--no-check", default=True, help="Try the key and the model with one small call.")
def command(provider: str, check: bool, **chosen: str | None) -> None:
    """Connect PROVIDER, install an engine for it, and make both the default.

    PROVIDER is anthropic, openai, google, ollama, or your own name for any OpenAI-compatible server. The key is
    read from standard input, from the provider's usual variable, or else from a prompt.
    """
    provider, client = canonical(provider.strip()), connect()
    if not (chosen["base_url"] or provider_named(provider).base_url):
        fix = "Choose anthropic, openai, google or ollama, or give --base-url for an OpenAI-compatible server."
        raise click.ClickException(f"{provider!r} is not a known provider. {fix}")
    client.request("GET", "/me")  # So that nobody types a key, and only then hears that no server is there.
    body = {"provider": provider, "key": _read_key(provider, chosen["base_url"]), "check": check}
    made = client.request("POST", "/connections", body | {n: v for n, v in chosen.items() if v}, timeout=120)
    say(f"Connected {provider}. Runs now use {made['engine']} with {made['model']}, unless they name another.")
    on_the_server = (config.home() / "keys").is_dir()
    if _problem(client, made["engine"]) and on_the_server:
        install_here(made["engine"])
    if problem := _problem(client, made["engine"]):
        raise click.ClickException(problem)
    say('Try: useagent run "Say hello"')


def _problem(client: Client, engine: str) -> str | None:
    return next(each["problem"] for each in client.request("GET", "/engines")["results"] if each["name"] == engine)


def _read_key(provider: str, base_url: str | None) -> str:
    if not sys.stdin.isatty() and (piped := bare_key(read_text())):
        return piped
    variable = provider_named(provider).key_variable
    # A vendor's key is not sent to another address unasked.
    if variable and not base_url and os.environ.get(variable):
        say(f"Using the key in {variable}.", err=True)
        return os.environ[variable]
    if not sys.stdin.isatty() or (provider == "ollama" and not base_url):
        return ""
    asked = f"Key for {provider}" + ("" if variable else " (Enter for none)")
    typed = click.prompt(asked, hide_input=True, default=None if variable else "", show_default=False, err=True)
    return bare_key(typed)
