"""What boot checks, so that a wrong set-up is refused at once, and does not fail later in silence."""

import hashlib
import secrets
import sys
from typing import Any

import psycopg
from django.conf import settings
from django.core.files.base import ContentFile
from django.db import connection

from apps.artifacts import blobs
from apps.core.models import Installation
from apps.core.problems import Problem
from apps.core.wakeups import connection_parameters
from apps.sandboxes import replicas
from apps.sandboxes.providers import provider
from useagent.config import SetupError

#: This table exists from the start of a restore until the restored work has been made safe.
RESTORING = "useagent_restoring"
FILES_MARK = "installation"
NOTIFY_SECONDS = 10
POOLED = "Point DATABASE_URL at PostgreSQL itself, or at a pooler in session mode."


def check_connection() -> None:
    """A pooler in transaction mode breaks both session locks and LISTEN, and says nothing."""
    number = secrets.randbits(62)
    with (
        connection.wrap_database_errors,
        psycopg.connect(**connection_parameters()) as first,
        psycopg.connect(**connection_parameters()) as second,
    ):
        taken = [each.execute(f"SELECT pg_try_advisory_lock({number})").fetchall() for each in (first, second)]
        if (
            taken != [[(True,)], [(False,)]]
            or first.execute(f"SELECT pg_advisory_unlock({number})").fetchall() != taken[0]
        ):
            raise SetupError(f"Session locks do not work on this database connection. {POOLED}")
        first.execute(f"LISTEN boot_{number}")
        second.execute(f"NOTIFY boot_{number}")
        if not list(first.notifies(timeout=NOTIFY_SECONDS, stop_after=1)):
            raise SetupError(f"LISTEN does not work on this database connection. {POOLED}")


def check_not_restoring() -> None:
    if RESTORING in connection.introspection.table_names():
        raise SetupError("A restore into this database has not finished. Restore again, into an empty one.")


def check_keys() -> None:
    """The database records a digest of each key. To change a key, give the new one first and the old after it."""
    ours: dict[str, Any] = {
        "secret_key": [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS],
        "encryption_key": settings.ENCRYPTION_KEYS,
    }
    installation = Installation.objects.get()
    for name, keys in ours.items():
        marks = [hashlib.sha256(f"mark of {name} {key.strip()}".encode()).hexdigest() for key in keys]
        recorded = installation.key_marks.get(name, marks)
        # Its first key must be one that this replica has, or what the others write could not be read here.
        if recorded[0] not in marks:
            raise SetupError(
                f"This server's {name} is not the one that the database was set up with. Give every replica "
                f"the same USEAGENT_{name.upper()}: the first has it in keys/{name} in its home."
            )
        installation.key_marks[name] = marks
    installation.save(update_fields=["key_marks"])


def check_files() -> None:
    """Only a warning, since runs work without shared files."""
    try:
        if blobs.storage().exists(FILES_MARK):
            return
        if replicas.present().exclude(machine=provider().machine, url=settings.KEEPER_URL).exists():
            fix = "Give every replica the same USEAGENT_FILES or USEAGENT_S3_BUCKET, or files will be missing here."
            raise SetupError(f"This replica does not see the files of the others. {fix}")
        blobs.storage().save(FILES_MARK, ContentFile(b"Replicas look for this file, to see that they share files.\n"))
    except (SetupError, Problem) as error:
        print(error, file=sys.stderr, flush=True)
