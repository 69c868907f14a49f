from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

RUN = {"prompt": "true", "engine": "shell"}


class Clock:
    def __init__(self):
        self.now = datetime(2027, 3, 1, 12, 0, 10, tzinfo=UTC)

    def tick(self, **span):
        """Let time pass, and then do what the cluster does."""
        from apps.schedules.duties import fire_due

        self.now += timedelta(**span)
        fire_due()


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    monkeypatch.setattr(timezone, "now", lambda: made.now)
    return made


@pytest.fixture
def create(api, clock):
    def post(client=api, **values):
        response = client.post("/api/v1/schedules", {"name": "n", "cron": "* * * * *", "run": RUN, **values})
        assert response.status_code == 201, response.json()
        return f"/api/v1/schedules/{response.json()['id']}"

    return post
