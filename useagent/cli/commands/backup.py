from datetime import UTC, datetime
from pathlib import Path

import click

from useagent import config
from useagent.cli.local import django_database
from useagent.config import SetupError

COMPRESSED = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip")


@click.command("backup")
@click.argument("name", metavar="[FILE]", type=click.Path(), default=".")
def command(name: str) -> None:
    """Write the database, files, checkpoints and keys to FILE, or to a new file in that folder.

    Run it on the server, which may be running or stopped. The file holds the keys: keep it as you would a password.
    """
    from useagent.server.offline import database_up

    home, file = config.home(), Path(name)
    if not (home / "postgres" if config.database_url() == config.embedded_url(home) else home).is_dir():
        raise SetupError(f"There is nothing to back up in {home}. Set USEAGENT_HOME and DATABASE_URL as the server's.")
    if file.is_dir() or name.endswith("/"):
        file /= f"useagent-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar"
    if file.suffix.lower() in COMPRESSED:
        raise SetupError(f"A backup is a plain tar file, not {file.suffix}. Name it .tar, and compress it afterwards.")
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
