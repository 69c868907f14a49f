from datetime import timedelta

import pytest
from django.utils import timezone

from apps.spend.budget import midnight
from tests.engines.conftest import model
from useagent.journeys.stack import until

__all__ = ["model"]


@pytest.fixture(autouse=True)
def within_one_day():
    """A budget starts again at midnight, so no test begins just before it."""
    until(lambda: timezone.now() - midnight() < timedelta(days=1, minutes=-1), 90)
