import pytest

from tests import environment
from useagent.journeys.slack import Slack
from useagent.journeys.stack import Stack


@pytest.fixture(scope="session")
def slack():
    with Slack() as running:
        yield running


@pytest.fixture(autouse=True)
def only_loopback(slack, settings):
    settings.SLACK_API_URL = f"{slack.url}/api/"


@pytest.fixture(scope="session")
def slack_stack(new_database, slack):
    with Stack(environment.new_folder("slack"), DATABASE_URL=new_database(), **slack.settings) as stack:
        yield stack


@pytest.fixture
def shared_stack(slack_stack):
    """So `stack` and `user` here are of a server that calls the loopback Slack."""
    return slack_stack


@pytest.fixture
def team(slack, user):
    made = slack.team().install(user)
    yield made
    assert made.violations == []
