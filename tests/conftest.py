"""`user` is the usual way in: an owner of a fresh organization on a real server that the tests share."""

import itertools
import subprocess
import sys
from contextlib import ExitStack

import psycopg
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as property_settings
from hypothesis.internal.conjecture import providers
from rest_framework.test import APIClient

from apps.accounts.actors import member_actor
from apps.accounts.keys import create_key
from tests import environment, factories
from useagent.journeys.stack import Stack
from useagent.journeys.user import User

_untimed = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
property_settings.register_profile("seeded", derandomize=True, max_examples=60, database=None, **_untimed)
property_settings.load_profile("seeded")
# Hypothesis also draws on constants from the modules imported so far, which would tie the examples to the tests' order.
providers._get_local_constants = lambda: providers._local_constants
_numbers = itertools.count()


def _create_database(name, template="template1"):
    with psycopg.connect(environment.postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{environment.postgres.url.removesuffix('postgres')}{name}"


@pytest.fixture(scope="session")
def migrated():
    """A database that has the schema and no rows. Copying it is far quicker than migrating."""
    env = {**Stack(environment.new_folder("migrating")).env, "DATABASE_URL": _create_database("migrated")}
    subprocess.run([sys.executable, "manage.py", "migrate", "-v0"], cwd=environment.ROOT, env=env, check=True)
    return "migrated"


@pytest.fixture(scope="session")
def django_db_modify_db_settings(migrated):
    from django.conf import settings

    settings.DATABASES["default"]["TEST"]["TEMPLATE"] = migrated


@pytest.fixture(scope="session")
def new_database(migrated):
    return lambda: _create_database(f"stack_{next(_numbers)}", migrated)


@pytest.fixture(scope="session")
def shared_stack(new_database):
    # Idle sandboxes give way, so a low cap keeps those of finished tests from piling up.
    with Stack(environment.new_folder("shared"), DATABASE_URL=new_database(), USEAGENT_MAX_SANDBOXES=24) as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    """The shared server. A test may kill or restart it, but must not change its settings."""
    logged = shared_stack.log.stat().st_size
    yield shared_stack.wait_ready() if shared_stack.running else shared_stack.start()
    for armed in shared_stack.crash_points.iterdir():
        armed.unlink()
    _show_log(shared_stack, logged)


@pytest.fixture
def make_stack(new_database):
    """Starts a server of its own with these settings. `DATABASE_URL=""` gives it embedded PostgreSQL."""

    def make(home=None, **settings):
        settings = settings if "DATABASE_URL" in settings else {**settings, "DATABASE_URL": new_database()}
        made = Stack(home or environment.new_folder("stack"), **settings)
        started.callback(_show_log, made, 0)
        started.callback(made.close)
        return made.start()

    with ExitStack() as started:
        yield make


def _show_log(stack, start):
    said = stack.log.read_bytes()[start:].decode(errors="replace")
    print(said[-8000:])
    assert "Traceback" not in said


@pytest.fixture
def user(stack):
    return User(stack.url, stack.api_key).in_new_organization()


@pytest.fixture
def stranger(stack):
    """An owner of another organization."""
    return User(stack.url, stack.api_key).in_new_organization()


@pytest.fixture
def owner(db):
    """For tests inside this process, where nothing is dispatched and each test's rows are rolled back."""
    return factories.MemberFactory(role="owner")


@pytest.fixture
def actor(owner):
    return member_actor(owner)


@pytest.fixture
def api_for(db):
    def client(member):
        token = create_key(member_actor(member), member, name="test")[1]
        return APIClient(headers={"Authorization": f"Bearer {token}"})

    return client


@pytest.fixture
def api(api_for, owner):
    return api_for(owner)
