from apps.core.batch import open_batch
from apps.events import log
from apps.events.models import Thread


def test_a_change_made_after_a_flush_is_written_too(owner):
    with open_batch() as batch:
        thread = Thread(organization_id=owner.organization_id, settings={})
        log.create_thread(batch, thread)
        batch.flush()
        thread.status, thread.settings["engine"] = "completed", "shell"
    assert Thread.objects.values_list("status", "settings").get(id=thread.id) == ("completed", {"engine": "shell"})
