"""The upkeep that the django-q2 cluster does. A duty finds its work in the database, never in a task."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from django.db import InterfaceError, OperationalError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Duty:
    name: str
    perform: Callable[[], object]
    every: float
    #: A cheap test of whether there is work. It saves waking a worker on an idle install.
    pending: Callable[[], bool]


DUTIES: dict[str, Duty] = {}


def duty(
    name: str, *, every: float, pending: Callable[[], bool] = lambda: True
) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Run a function every so many seconds, and at once on `batch.wake("duty:NAME")`.

    One cluster never runs a duty twice at a time, but replicas do. It must return within a minute.
    """

    def register(perform: Callable[[], None]) -> Callable[[], None]:
        DUTIES[name] = Duty(name, perform, every, pending)
        return perform

    return register


def perform(name: str) -> None:
    """The one django-q2 task."""
    try:
        DUTIES[name].perform()
    except (OperationalError, InterfaceError) as error:
        log.info("%s waits for the database: %s", name, error)
    except Exception:
        log.exception("%s failed", name)
