"""These tests share a server of their own, since it must be told of the git host."""

import itertools

import pytest

from tests import environment
from useagent.journeys.forge import Forge
from useagent.journeys.stack import Stack

_numbers = itertools.count()


@pytest.fixture(scope="session")
def shared_forge():
    with Forge() as forge:
        yield forge


@pytest.fixture(scope="session")
def host_tools(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


@pytest.fixture(scope="session")
def shared_stack(new_database, shared_forge, host_tools):
    settings = {"USEAGENT_GIT_PRIVATE_HOSTS": shared_forge.host, "USEAGENT_HOST_FOLDERS": host_tools}
    settings |= {"NO_PROXY": "*", "no_proxy": "*"}
    with Stack(
        environment.new_folder("repos"), DATABASE_URL=new_database(), USEAGENT_MAX_SANDBOXES=8, **settings
    ) as stack:
        yield stack


@pytest.fixture
def forge(shared_forge, user):
    shared_forge.connect(user)
    shared_forge.requests.clear()
    yield shared_forge
    shared_forge.intercept = lambda method, path: None


@pytest.fixture
def team():
    return f"team{next(_numbers)}"


@pytest.fixture
def repo(forge, team):
    return forge.create(f"{team}/app", {"a.txt": "one\n", "b.txt": "two\n", ".gitignore": "*.log\n"})


@pytest.fixture
def pulls(forge, team):
    return forge.github.pulls[f"{team}/app"]
