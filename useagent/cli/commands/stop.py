import click

from useagent.cli.local import django_database


@click.command("stop")
def command() -> None:
    """End every sandbox on this machine, with or without a server. Runs in them fail as sandbox_lost."""
    with django_database():
        from apps.sandboxes.providers import provider
        from apps.sandboxes.providers.base import ProviderError

        try:
            click.echo(f"Sandboxes ended: {provider().kill_all()}.")
        except ProviderError as error:
            raise click.ClickException(str(error)) from None
