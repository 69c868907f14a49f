import click

from apps.sandboxes.keeper.locks import kill_keepers
from useagent import config


@click.command("stop")
def command() -> None:
    """End every sandbox on this machine, with or without a server. Runs in them fail as sandbox_lost."""
    click.echo(f"Sandboxes ended: {kill_keepers(config.home())}.")
