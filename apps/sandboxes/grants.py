"""The PostgreSQL role under which work is done for a sandbox. It can reach only the tables listed here."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, models, transaction
from psycopg.sql import SQL, Identifier

from apps.accounts.models import ApiKey, AuditEntry, Member, Organization
from apps.commands.models import Command
from apps.core.models import OutboxRow
from apps.events.models import Event, Thread
from apps.runs.models import Run
from apps.sandboxes.models import GatewayCall

ROLE = "useagent_gateway"
_granted: list[tuple[str, str]] = [("auth_user", "SELECT (id, username, is_active, is_superuser)")]


def grant(model: type[models.Model], privileges: str) -> None:
    """Let gateway tools use a table, such as with `SELECT, INSERT`. Call it from a module in `plugs`."""
    _granted.append((model._meta.db_table, privileges))


grant(Organization, "SELECT")
grant(Member, "SELECT")
grant(ApiKey, "SELECT (id, revoked_at, expires_at)")
grant(AuditEntry, "INSERT")
grant(OutboxRow, "INSERT")
grant(Thread, "SELECT, INSERT, UPDATE")
grant(Run, "SELECT, INSERT, UPDATE")
grant(Event, "INSERT")
grant(Command, "SELECT, INSERT")
grant(GatewayCall, "SELECT, UPDATE")


@transaction.atomic
def apply_grants() -> None:
    """Make the role's rights exactly those listed."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_schema(), (SELECT 1 FROM pg_roles WHERE rolname = %s)", [ROLE])
        schema, exists = cursor.fetchone()
        schema = SQL("SCHEMA {}").format(Identifier(schema)).as_string()
        if not exists:
            cursor.execute(f"CREATE ROLE {ROLE} NOLOGIN; GRANT {ROLE} TO CURRENT_USER")
        steps = [f"REVOKE ALL ON ALL TABLES IN {schema} FROM {ROLE}", f"GRANT USAGE ON {schema} TO {ROLE}"]
        steps += [f"GRANT {privileges} ON {table} TO {ROLE}" for table, privileges in _granted]
        cursor.execute("; ".join([*steps, f"SET LOCAL ROLE {ROLE}", "RESET ROLE"]))


@contextmanager
def restricted() -> Iterator[None]:
    """Inside a transaction. If the block raises, the rollback ends the role."""
    connection.cursor().execute(f"SET LOCAL ROLE {ROLE}")
    yield
    connection.cursor().execute("RESET ROLE")
