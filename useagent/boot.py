"""The boot order: lock, migrations, checks of what replicas share, gateway grants, seed, stale-run recovery."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import ProgrammingError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from apps.accounts import keys, membership
from apps.accounts.actors import member_actor
from apps.accounts.models import Organization
from apps.core import sql
from apps.core.models import Installation
from apps.sandboxes import replicas
from apps.sandboxes.grants import ROLE, apply_grants
from apps.sandboxes.providers import provider
from apps.sandboxes.reconcile import recover_at_boot
from apps.storage import checks
from useagent import config
from useagent.config import SetupError

#: A migration that older code cannot run on raises this, and sets `Installation.oldest_code` to it.
CODE_LEVEL = 1
LOCK = "hashtext('useagent boot'), 0"
_MISSING = """
    SELECT * FROM unnest($1::text[], $2::text[]) needed(relation, name)
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass(relation) AND attname = name::name)
"""


def boot() -> None:
    checks.check_connection()
    with _boot_lock():
        checks.check_not_restoring()
        migrate()
        checks.check_keys()
        checks.check_files()
        _grant()
        _seed()
        replicas.arrive()
        recover_at_boot()
    if problem := provider().problem():
        print(f"Runs will be refused. {problem}", file=sys.stderr, flush=True)


@contextmanager
def _boot_lock() -> Iterator[None]:
    connection.cursor().execute(f"SELECT pg_advisory_lock({LOCK})")
    yield  # A boot that fails ends its process, and the lock with it.
    connection.cursor().execute(f"SELECT pg_advisory_unlock({LOCK})")


def pending_migrations() -> list[object]:
    """Raises `SetupError` if this code must not run on this database."""
    executor = MigrationExecutor(connection)
    applied = set(executor.loader.applied_migrations)
    pending = [step for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]
    if any(app == "core" for app, _ in applied):
        needed = Installation.objects.values_list("oldest_code", flat=True).first() or 0
        if needed > CODE_LEVEL:
            raise SetupError(f"The database needs code level {needed}, and this is {CODE_LEVEL}. Upgrade UseAgent.")
    for app, name in sorted(executor.loader.graph.nodes.keys() - applied):
        tail = max((each for label, each in applied if label == app), default="")
        if name < tail and f"apps.{app}" in settings.PRODUCT_APPS:
            raise SetupError(f"Migration {app}.{name} sorts below {tail}, which is applied. Renumber it above.")
    return list(pending)


def migrate() -> None:
    if pending_migrations():
        call_command("migrate", verbosity=0, skip_checks=True)
    _check_columns()
    Installation.objects.get_or_create(id=1, defaults={"oldest_code": CODE_LEVEL})


def _check_columns() -> None:
    """A later release's migration may have dropped one that this code uses only now and then."""
    tables = [model._meta for model in apps.get_models() if model._meta.managed]
    needed = [(table.db_table, field.column) for table in tables for field in table.concrete_fields]
    if missing := sql.fetch(_MISSING, *map(list, zip(*needed, strict=True))):
        raise SetupError(f"The database has no column {'.'.join(missing[0])}, which this code needs. Upgrade UseAgent.")


def _grant() -> None:
    try:
        apply_grants()
    except ProgrammingError as error:
        fix = f"CREATE ROLE {ROLE} NOLOGIN; GRANT {ROLE} TO {connection.connection.info.user};"
        cause = str(error).partition("\n")[0]
        raise SetupError(f"The gateway's role cannot be set up ({cause}). As a superuser, run: {fix}") from None


def _seed() -> None:
    path = settings.HOME / "credentials.json"
    if Organization.objects.exists():
        # Clients on this machine follow the server to another port.
        saved = json.loads(path.read_text()) if path.exists() else {}
        if saved.get("local") and saved["url"] != settings.LOCAL_URL:
            config.write_private(path, json.dumps({**saved, "url": settings.LOCAL_URL}))
        return
    with transaction.atomic():
        user = User.objects.filter(is_superuser=True).first() or User.objects.create_superuser("owner")
        owner = membership.create_organization(name="Default", owner=user)
        _, token = keys.create_key(member_actor(owner), owner, name="This machine")
        # Before the commit: a crash in between then seeds again, and never leaves an owner with no key.
        config.write_private(path, json.dumps({"url": settings.LOCAL_URL, "api_key": token, "local": True}))
        link = membership.login_link(user)
    print(f"Sign in with this link, which works once: {link}", flush=True)
