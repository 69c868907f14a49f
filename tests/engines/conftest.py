import pytest

from useagent.journeys.model import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
