import pytest
from django.forms.models import model_to_dict
from django.test import Client
from django.utils import timezone

from apps.tools.models import Poller, Task, Tool
from tests.factories import MemberFactory


@pytest.fixture
def admin(owner):
    client = Client()
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    return client


def test_operators_see_stalls_and_workers_as_text_and_cancel_tasks(admin, api, api_for, owner):
    for each, name in ((api, "ours"), (api_for(MemberFactory()), "theirs")):
        each.put(f"/api/v1/tools/{name}", {})
        each.post(f"/api/v1/tools/{name}/tasks", {})
    task = Task.objects.get(name="ours")
    attempt = {"number": 1, "status": "failed", "worker": "<b>w", "started_at": "", "finished_at": "x", "log": "<b>log"}
    Task.objects.update(stall={"message": "No <b>worker."}, attempts=[attempt])
    Poller.objects.create(organization=owner.organization, name="ours", worker="<b>w", seen_at=timezone.now())
    pages = {
        "task/": "No &lt;b&gt;worker.",
        f"task/{task.id}/change/": "&lt;b&gt;log",
        "poller/": "&lt;b&gt;w",
        "tool/": "ours",
    }
    for path, text in pages.items():
        page = admin.get(f"/admin/tools/{path}").text
        assert text in page and "theirs" not in page and "<b>w" not in page
    admin.post("/admin/tools/task/", {"action": "cancel", "_selected_action": [each.id for each in Task.objects.all()]})
    assert dict(Task.objects.values_list("name", "status")) == {"ours": "cancelled", "theirs": "queued"}


def test_the_form_checks_a_schema_as_the_api_does(admin, api):
    api.put("/api/v1/tools/job", {})
    tool = Tool.objects.get()
    path = f"/admin/tools/tool/{tool.id}/change/"
    form = {name: value for name, value in model_to_dict(tool).items() if value is not None}
    assert "not within this schema" in admin.post(path, form | {"input_schema": '{"$ref": "other.json"}'}).text
    assert admin.post(path, form | {"input_schema": '{"required": ["a"]}', "retry_count": 9}).status_code == 302
    assert Tool.objects.values_list("retry_count", "input_schema").get() == (9, {"required": ["a"], "type": "object"})
