import pytest

from tests.timeline.conftest import browser, complaints, page, visitor  # noqa: F401


@pytest.fixture
def make(api):
    def made(kind, content):
        response = api.post("/api/v1/workpieces", {"kind": kind, "title": "Plan", "content": content})
        assert response.status_code == 201, response.content
        return f"/api/v1/workpieces/{response.json()['id']}"

    return made


@pytest.fixture
def bring(api):
    def imported(name, data):
        return api.post(f"/api/v1/workpieces/import?name={name}", data, content_type="text/csv").json()

    return imported
