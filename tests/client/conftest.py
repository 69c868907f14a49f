import pytest

from useagent import Client


@pytest.fixture
def client(user):
    with Client(user.url, user.key) as made:
        yield made
