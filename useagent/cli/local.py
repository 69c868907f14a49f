"""For commands that work on the server's own machine, straight on its database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from useagent.config import SetupError


@contextmanager
def django_database() -> Iterator[None]:
    """Import models inside the block."""
    import django
    from django.db import OperationalError, ProgrammingError

    os.environ["DJANGO_SETTINGS_MODULE"] = "useagent.settings"
    django.setup()
    try:
        yield
    except (OperationalError, ProgrammingError):
        fix = "Start `useagent serve`, and give this command the same USEAGENT_HOME and DATABASE_URL."
        raise SetupError(f"The database cannot be reached. {fix}") from None
