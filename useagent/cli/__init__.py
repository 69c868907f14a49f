"""The `useagent` command. A command's module is imported only when it is used, so that each starts quickly."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from useagent.cli import commands
from useagent.cli.terminal import one_line
from useagent.client.errors import Unreachable, UseAgentError
from useagent.config import SetupError


class Commands(click.Group):
    """`useagent some-name` is `command` in `commands/some_name.py`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [found.name.replace("_", "-") for found in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Unreachable as error:
            again = f" It may have been accepted: to be safe, repeat it with --key {error.key}."
            fix = again if error.sent and error.key else " Is `useagent serve` running?"
            raise click.ClickException(one_line(f"{error}{fix}")) from None
        except (SetupError, UseAgentError) as error:
            raise click.ClickException(one_line(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="useagent")
def main() -> None:
    """A control plane for coding agents, whose runs survive crashes."""
