import click

from useagent.cli.remote import connect as server
from useagent.cli.terminal import json_option, print_json, say

events_option = click.option("--events-api", is_flag=True, help="Slack calls the public URL, in place of Socket Mode.")


@click.group("slack", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Connect Slack, or show how it is connected."""
    if context.invoked_subcommand:
        return
    found = server().request("GET", "/slack")
    if as_json:
        return print_json(found)
    if not found["connected"]:
        return say("Slack is not connected. Run: useagent slack connect")
    say(f"Connected to {found['team_name']} by {'Socket Mode' if found['socket_mode'] else 'the Events API'}.")
    if found["last_error"]:
        say(f"Last error, at {found['last_error_at'][:19]}Z: {found['last_error']}")


@command.command()
@events_option
def manifest(events_api: bool) -> None:
    """Print the Slack app's manifest."""
    print_json(server().request("GET", "/slack/manifest", params={"socket_mode": not events_api})["manifest"])


@command.command()
@events_option
def connect(events_api: bool) -> None:
    """Make the Slack app, and store its tokens."""
    client = server()
    url = client.request("GET", "/slack/manifest", params={"socket_mode": not events_api})["url"]
    say(f"1. Open this, choose your workspace, create the app and install it:\n\n{url}\n")
    given = {"bot_token": click.prompt("2. Bot token (OAuth & Permissions, xoxb-…)", hide_input=True)}
    if events_api:
        given["signing_secret"] = click.prompt("3. Signing secret (Basic Information)", hide_input=True)
    else:
        where = "Basic Information, App-Level Tokens, with the scope connections:write"
        given["app_token"] = click.prompt(f"3. App token ({where}, xapp-…)", hide_input=True)
    say(f"Connected to {client.request('PUT', '/slack', given)['team_name']}.")
    if events_api:
        say("Under Event Subscriptions, press Retry beside the request URL, and save.")
    say("Invite the app to a channel with /invite @UseAgent, and mention it.")


@command.command()
def disconnect() -> None:
    """Forget the tokens. Linked users and channels' defaults are kept."""
    server().request("DELETE", "/slack")
    say("Disconnected.")
