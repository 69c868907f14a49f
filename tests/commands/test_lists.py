import pytest

from apps.commands import quota


@pytest.fixture
def submit(api):
    return lambda **request: api.post("/api/v1/runs", {"prompt": "true", "engine": "shell", **request}).json()


def ids(answer):
    return [run["id"] for run in answer.json()["results"]]


def test_runs_are_listed_newest_first_and_filtered(api, submit):
    old, new = submit(metadata={"team": "web", "n": 7}), submit(metadata={"team": "db"})
    assert ids(api.get("/api/v1/runs")) == [new["id"], old["id"]]
    for query in ("metadata.team=web", "metadata.n=7", 'metadata={"team":"web"}&status=queued,running'):
        assert ids(api.get(f"/api/v1/runs?{query}")) == [old["id"]]
    first = api.get("/api/v1/runs?limit=1")
    assert ids(api.get(first.json()["next"])) == [old["id"]]


def test_bulk_cancel_needs_a_filter_that_it_knows(api, submit):
    doomed, kept = submit(metadata={"batch": "a"}), submit()
    assert api.post("/api/v1/runs/cancel").status_code == 400
    assert "metdata" in api.post("/api/v1/runs/cancel?metdata.batch=a").json()["detail"]
    assert api.post("/api/v1/runs/cancel", {"metadata": {"batch": "a"}}).json() == {"cancelled": 1}
    assert ids(api.get("/api/v1/runs?status=cancelled")) == [doomed["id"]]
    assert ids(api.get("/api/v1/runs?status=queued")) == [kept["id"]]


def test_a_full_queue_refuses_new_runs_but_answers_replays(api, settings, monkeypatch):
    settings.MAX_QUEUED = 2
    monkeypatch.setattr(quota, "_room", {})
    request = {"prompt": "true", "engine": "shell"}
    codes = [api.post("/api/v1/runs", request, headers={"Idempotency-Key": key}).status_code for key in "abca"]
    assert codes == [201, 201, 429, 200]


@pytest.mark.parametrize(
    "path", ["runs", "threads", "sandboxes", "approvals", "tasks", "keys", "schedules", "memories"]
)
def test_a_list_refuses_a_filter_that_it_does_not_know(api, path):
    assert api.get(f"/api/v1/{path}?limit=1").status_code == 200
    assert api.get(f"/api/v1/{path}?stauts=failed").json()["detail"].startswith("stauts: Unknown f")


def test_threads_are_filtered_by_a_status_that_exists(api, submit):
    thread_id = submit()["thread_id"]
    assert ids(api.get("/api/v1/threads?status=queued,running")) == [thread_id]
    assert "done is not one of" in api.get("/api/v1/threads?status=done").json()["detail"]


@pytest.mark.parametrize("count", [1, 20, 21])
def test_a_snapshot_pages_back_through_every_run(api, submit, count):
    first = submit()
    made = [first, *(submit(thread_id=first["thread_id"]) for _ in range(count - 1))]
    pages = [api.get(f"/api/v1/threads/{first['thread_id']}").json()]
    while older := pages[0]["older"]:
        pages.insert(0, api.get(f"/api/v1/threads/{first['thread_id']}?before={older}").json())
    assert [[run["id"] for run in page["runs"]] for page in pages] == [
        [run["id"] for run in part] for part in (made[:-20], made[-20:]) if part
    ]
