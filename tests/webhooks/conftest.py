import pytest

from tests import environment
from useagent.journeys.receiver import Receiver
from useagent.journeys.stack import Stack


@pytest.fixture(scope="session")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="session")
def webhook_stack(new_database, receiver):
    # So long that a receiver which hangs is still hanging when a test ends.
    settings = {**receiver.settings, "USEAGENT_WEBHOOK_TIMEOUT_SECONDS": 600, "USEAGENT_STALL_SECONDS": 0.2}
    with Stack(environment.new_folder("webhooks"), DATABASE_URL=new_database(), **settings) as stack:
        yield stack


@pytest.fixture
def shared_stack(webhook_stack):
    """So `stack` and `user` here are of a server that may call the receiver."""
    return webhook_stack
