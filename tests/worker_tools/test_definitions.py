import pytest

from apps.accounts.actors import member_actor
from apps.accounts.keys import create_key
from apps.tools.models import Task
from tests.factories import MemberFactory

SCHEMA = {
    "properties": {"size": {"$ref": "#/$defs/size"}},
    "required": ["size"],
    "$defs": {"size": {"type": "integer"}},
}


def test_a_tool_has_finite_defaults_and_a_put_restores_them(api):
    made = api.put("/api/v1/tools/deploy", {"retry_count": 7})
    assert (made.status_code, made.json()["retry_count"]) == (201, 7)
    assert api.patch("/api/v1/tools/deploy", {"description": "Ships."}).json()["retry_count"] == 7
    tool = api.put("/api/v1/tools/deploy", {}).json()
    assert (tool["retry_count"], tool["retry_delay_seconds"], tool["retry_policy"]) == (2, 2, "fixed")
    assert all(tool[name] > 0 for name in tool if name.endswith("timeout_seconds"))
    assert api.put("/api/v1/tools/deploy", tool).json() == tool


@pytest.mark.parametrize(
    ("name", "body", "named"),
    [
        ("two words", {}, "name"),
        ("nul%00", {}, "name"),
        ("publish_artifact", {}, "built-in"),
        ("t", {"retries": 1}, "retries: Unknown field"),
        ("t", {"retry_policy": "often"}, "retry_policy"),
        ("t", {"timeout_seconds": 0}, "timeout_seconds"),
        ("t", {"timeout_seconds": "NaN"}, "timeout_seconds"),
        ("t", {"input_schema": {"type": "string"}}, "input_schema"),
        ("t", {"input_schema": {"properties": {"a": {"type": "text"}}}}, "$.properties.a.type"),
        ("t", {"input_schema": {"properties": {"a": {"pattern": "("}}}}, "$.properties.a.pattern"),
        ("t", {"input_schema": {"$ref": "elsewhere.json"}}, "not within this schema"),
        ("t", {"input_schema": {"$ref": "#/$defs/missing"}}, "not within this schema"),
        ("t", {"input_schema": {"$ref": "#"}}, "refers to itself"),
        ("t", {"input_schema": {"properties": {"a": {"$ref": "#/properties/a"}}}}, "refers to itself"),
        ("t", {"input_schema": {"$schema": []}}, "input_schema"),
    ],
)
def test_a_bad_definition_is_refused_by_name(api, name, body, named):
    refused = api.put(f"/api/v1/tools/{name}", body)
    assert refused.status_code == 400 and named in refused.json()["detail"]
    assert api.get("/api/v1/tools").json()["results"] == []


def test_a_schema_mismatch_names_the_field_and_makes_no_task(api):
    api.put("/api/v1/tools/resize", {"input_schema": SCHEMA})
    wrong = api.post("/api/v1/tools/resize/tasks", {"input": {"size": "big"}}).json()
    assert wrong["errors"] == [{"field": "input.size", "message": "'big' is not of type 'integer'"}]
    assert "'size' is a required property" in api.post("/api/v1/tools/resize/tasks", {}).json()["detail"]
    assert api.post("/api/v1/tools/other/tasks", {}).status_code == 404
    assert not Task.objects.exists()


def test_only_an_owner_lifts_an_approval(api, api_for, owner):
    member = api_for(MemberFactory(organization=owner.organization))
    api.put("/api/v1/tools/deploy", {"requires_approval": True})
    assert member.put("/api/v1/tools/deploy", {}).json()["requires_approval"]
    assert member.put("/api/v1/tools/deploy", {"requires_approval": False}).status_code == 403
    assert member.delete("/api/v1/tools/deploy").status_code == 403
    assert not api.put("/api/v1/tools/deploy", {"requires_approval": False}).json()["requires_approval"]


def test_a_viewer_defines_and_starts_nothing_even_with_a_workers_key(api, api_for, owner):
    viewer = MemberFactory(organization=owner.organization, role="viewer")
    api.put("/api/v1/tools/deploy", {})
    assert api_for(viewer).post("/api/v1/tools/deploy/tasks", {}).status_code == 403
    key = create_key(member_actor(viewer), viewer, name="worker", scopes=["tools:*"])[1]
    assert api.put("/api/v1/tools/deploy", {}, headers={"Authorization": f"Bearer {key}"}).status_code == 403


def test_a_tool_is_deleted_only_when_idle_and_its_history_stays(api):
    api.put("/api/v1/tools/deploy", {})
    task = api.post("/api/v1/tools/deploy/tasks", {}).json()
    assert api.delete("/api/v1/tools/deploy").json()["code"] == "tool_in_use"
    api.post(f"/api/v1/tasks/{task['id']}/cancel")
    assert api.delete("/api/v1/tools/deploy").status_code == 204
    assert api.get(f"/api/v1/tasks/{task['id']}").json()["status"] == "cancelled"


def test_the_queue_is_bounded(api, settings):
    settings.MAX_QUEUED_TASKS = 2
    api.put("/api/v1/tools/deploy", {})
    assert [api.post("/api/v1/tools/deploy/tasks", {}).status_code for _ in range(3)] == [201, 201, 429]


def test_another_organization_sees_nothing(api, api_for):
    api.put("/api/v1/tools/deploy", {})
    task, other = api.post("/api/v1/tools/deploy/tasks", {}).json(), api_for(MemberFactory())
    for path in ("tools/deploy/tasks", f"tasks/{task['id']}/cancel", f"tasks/{task['id']}/unpin"):
        assert other.post(f"/api/v1/{path}", {}).status_code == 404
    assert other.get("/api/v1/tasks").json()["results"] == other.get("/api/v1/tools").json()["results"] == []


def test_a_policy_is_read_as_typed_and_an_empty_body_wipes_nothing(api):
    assert api.put("/api/v1/tools/t", {"retry_policy": " Linear backoff"}).status_code == 201
    assert api.put("/api/v1/tools/t", b"", content_type="application/json").status_code == 400
    assert api.get("/api/v1/tools/t").json()["retry_policy"] == "linear_backoff"
