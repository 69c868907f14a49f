import getpass
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from useagent.cli.local import django_database


@click.group("release")
def command() -> None:
    """Upgrade a running installation, only with a candidate that has proved itself. Run it on the server."""


def _dollars(context: click.Context, option: click.Parameter, given: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(given.strip().removeprefix("$"))) < math.inf:
            return amount
    raise click.BadParameter(f"{given!r} is not an amount above 0, such as 2.50.")


def _matrix_options(function: Callable[..., None]) -> Callable[..., None]:
    engines = click.option("--engine", "engines", multiple=True, help="Default: every installed engine.")
    live = click.option("--live", is_flag=True, help="Use the organization's model connection, not a scripted model.")
    budget = click.option("--budget", default="5", callback=_dollars, help="Dollars for each engine, with --live: 5.")
    return engines(live(budget(function)))


@contextmanager
def _refusals() -> Iterator[None]:
    from apps.releases.build import Refused

    try:
        yield
    except Refused as refusal:
        raise click.ClickException(str(refusal)) from None


@command.command()
@click.argument("ref", default="HEAD")
@click.option("--source", type=click.Path(exists=True, path_type=Path), default=".", help="The repository.")
@click.option("--by", default=getpass.getuser, help="The name to record.")
@_matrix_options
def ship(ref: str, source: Path, by: str, **matrix: Any) -> None:
    """Build REF, prove it, activate it, and check it again in production."""
    with django_database(), _refusals():
        from apps.releases import lane, plans

        shipped = lane.ship(source, ref, plans=plans.for_engines(**matrix), by=by, say=click.echo)
        click.echo(f"Active: {shipped}")


@command.command()
@click.option("--case", "only", multiple=True, help="Run only this case.")
@_matrix_options
def verify(only: tuple[str, ...], **matrix: Any) -> None:
    """Run the matrix on this code, on a throwaway database. No server is needed, except with --live."""
    with django_database(), _refusals():
        from apps.releases import lane, plans, pointer, proofs, records

        for plan in plans.for_engines(**matrix):
            click.echo(f"Running the matrix on {plan['engine']}")
            results = proofs.journeys(records.shelf(), pointer.INSTALLED, plan["engine"], {**plan, "only": only})
            lane.require(results, click.echo)


@command.command()
@click.option("--by", default=getpass.getuser, help="The name to record.")
def rollback(by: str) -> None:
    """Go back to the release before the active one. No server is needed."""
    from useagent.server.offline import database_up

    with database_up(create=False), django_database(), _refusals():
        from apps.releases import lane

        click.echo(f"Active: {lane.roll_back(by=by)}")
