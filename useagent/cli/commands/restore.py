import os
from pathlib import Path

import click

from useagent import config
from useagent.cli.local import django_database
from useagent.config import SetupError


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path))
def command(file: Path) -> None:
    """Fill an empty home, and an empty database, from a backup. Nothing that was under way is done again."""
    from apps.storage.archive import verify
    from useagent.server.offline import database_up

    home = config.home()
    if home.exists() and (not home.is_dir() or {each.name for each in home.iterdir()} - {"lost+found"}):
        raise SetupError(f"{home} is not empty. Set USEAGENT_HOME to a new folder, or move this one away.")
    head = verify(file)
    for name in ("secret_key", "encryption_key"):
        given, needed = os.environ.get(f"USEAGENT_{name.upper()}"), head["home"][f"keys/{name}"]
        if given and not set(needed.split(",")) <= set(given.split(",")):
            raise SetupError(f"USEAGENT_{name.upper()} is not the backup's. Unset it, and the backup's key is used.")
    _check_database()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, text in head["home"].items():
        config.write_private(home / name, text)
    with database_up(create=True), django_database():
        counts = _fill(file)
    click.echo(f"Restored the backup of {head['taken_at'][:19].replace('T', ' ')} UTC into {home}.")
    for what, count in counts.items():
        click.echo(f"  {what}: {count:,}")
    click.echo("Start it with `useagent serve`. What is held waits for you in the admin.")


def _fill(file: Path) -> dict[str, int]:
    from apps.core.problems import Problem
    from apps.releases.models import UNSETTLED, Release, State
    from apps.storage import restore
    from useagent.boot import migrate

    try:
        restore.load(file)
    except (OSError, Problem, SetupError) as error:
        raise SetupError(f"The restore stopped: {error} Empty the home and the database, and restore again.") from None
    migrate()
    # A backup holds no release's files, so the installed code is what serves.
    reason = "The server was restored from a backup."
    Release.objects.filter(state=State.ACTIVE).update(state=State.REPLACED, reason=reason)
    Release.objects.filter(state__in=UNSETTLED).update(state=State.REFUSED, reason=reason)
    return restore.make_safe()


def _check_database() -> None:
    """Before the home is touched, so that a refusal can be put right and tried again."""
    import psycopg

    if config.database_url() == config.embedded_url(config.home()):
        return
    try:
        with psycopg.connect(config.database_url(), connect_timeout=5) as database:
            found = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").fetchone()
    except psycopg.Error as error:
        raise SetupError(f"The database cannot be reached ({str(error).strip().splitlines()[0]}).") from None
    if found:
        raise SetupError(f"The database is not empty: it has {found[0]}. Set DATABASE_URL to an empty one.")
