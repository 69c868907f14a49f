import io

import pytest

from apps.artifacts.publish import add_artifact
from apps.artifacts.uploads import create_upload
from apps.commands.accept import accept_run_command
from apps.memory.store import remember
from apps.subagents.models import Child
from apps.workpieces import revise
from tests import factories


@pytest.fixture
def rows(actor):
    run = accept_run_command(actor, {"prompt": "true", "engine": "shell"}, source="api").run
    upload = create_upload(actor, "ours", io.BytesIO(b"x"))
    placed = {"organization_id": actor.organization_id, "run_id": run.id, "thread_id": run.thread_id}
    above = {"parent_id": run.id, "parent_thread_id": run.thread_id, "lineage": [run.id]}
    remember(actor, "private", "personal", creator="test")
    return [
        upload,
        add_artifact(run, upload.blob, "ours"),
        Child.objects.create(id=run.id, title="ours", held={}, **placed, **above),
        revise.create(revise.Author(actor.organization_id, "test"), kind="document", title="ours").workpiece,
        remember(actor, "ours", "organization", creator="test")[0],
    ]


def test_an_owner_sees_and_acts_on_the_organizations_rows_and_nobody_else_does(client, owner, rows):
    for row in reversed(rows):
        page = f"/admin/{row._meta.app_label}/{row._meta.model_name}/"
        client.force_login(factories.MemberFactory(role="owner").user, "apps.accounts.backends.MemberBackend")
        assert list(client.get(page).context["cl"].result_list) == []
        client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
        assert list(client.get(page).context["cl"].result_list) == [row]
        assert client.get(f"{page}{row.id}/change/").status_code == 200
        client.post(page, {"action": "cancel" if isinstance(row, Child) else "delete", "_selected_action": row.id})
        left = type(row).objects.filter(id=row.id)
        assert not (left.exclude(run__status="cancelled") if isinstance(row, Child) else left).exists()
