from datetime import UTC, datetime
from pathlib import Path

import click

from useagent import config
from useagent.cli.local import django_database
from useagent.config import SetupError


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path), default=".")
def command(file: Path) -> None:
    """Write the database, files, checkpoints and keys to FILE, or to a new file in that folder.

    Run it on the server, which may be running or stopped. The file holds the keys: keep it as you would a password.
    """
    from useagent.server.offline import database_up

    if not config.home().is_dir():
        raise SetupError(f"There is nothing to back up in {config.home()}. Set USEAGENT_HOME as for the server.")
    if file.is_dir():
        file /= f"useagent-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar"
    with database_up(create=False), django_database():
        from apps.core.problems import Problem
        from apps.storage import backup, checks

        checks.check_keys()
        try:
            copied, left_out = backup.write(file)
        except Problem as error:
            raise SetupError(error.detail) from None
        except OSError as error:
            raise SetupError(f"{file} could not be written ({error.strerror or error}).") from None
    click.echo(f"Wrote {file} ({file.stat().st_size:,} bytes): the database, the keys and {copied:,} files.")
    if left_out:
        named = f"{len(left_out):,} files, such as {left_out[0]},"
        click.echo(f"{named} were left out: they are damaged, not here, or still being stored.", err=True)
