"""Inside this process: the test does the outbox's work by hand."""

import re
import socket
import threading
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db.models import F

from apps.core import outbox
from apps.core.models import OutboxRow
from apps.webhooks import deliver
from apps.webhooks.models import Delivery, Webhook
from tests.factories import MemberFactory
from useagent.journeys.loopback import Reply


@pytest.fixture
def inbox(api, receiver, settings, monkeypatch):
    settings.WEBHOOK_PRIVATE_HOSTS = [receiver.host]
    monkeypatch.setattr(outbox, "ask", lambda function, *arguments: function(*arguments))
    made = receiver.subscribe(SimpleNamespace(post=lambda path, **body: api.post(f"/api/v1{path}", body).json()))
    api.post(f"/api/v1{made.path}/ping")
    return made


def attempt():
    """The wait until the next try, if there is one."""
    try:
        deliver.deliver(OutboxRow.objects.order_by("id").last())
    except outbox.Later as later:
        return later.seconds


def outcome():
    delivery = Delivery.objects.get()
    return delivery.status, delivery.log[-1]["detail"]


def test_it_backs_off_gives_up_and_can_be_sent_again_from_the_admin(client, owner, inbox):
    inbox.replies.extend([Reply(500, b"<b>\x00\xff" + b"x" * 10**6)] * 12)
    assert [attempt() for _ in range(12)] == [1, 3, 9, 27, 81, 243, 729, 2187, 6561, 19683, 21600, None]
    assert (outcome()[0], len(outcome()[1])) == ("failed", 500)
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    pk = Delivery.objects.get().id
    assert "500 &lt;b&gt;" in client.get(f"/admin/webhooks/delivery/{pk}/change/").text
    client.post("/admin/webhooks/delivery/", {"action": "redeliver", "_selected_action": pk})
    assert (attempt(), outcome()[0], {each["id"] for each in inbox.events(13)}) == (None, "delivered", {str(pk)})


def test_a_redirect_is_not_followed(inbox):
    inbox.replies.append(Reply(307, b"", (("Location", inbox.webhook["url"]),)))
    assert (attempt(), outcome(), len(inbox.requests)) == (1, ("pending", "Redirects are not followed."), 1)


def test_410_disables_the_webhook(api, inbox):
    inbox.replies.append(Reply(410))
    assert (attempt(), outcome()[0], Webhook.objects.get().enabled) == (None, "failed", False)
    assert api.post(f"/api/v1{inbox.path}/ping").json()["code"] == "webhook_disabled"


def test_a_backlog_expires(inbox):
    Delivery.objects.update(queued_at=F("queued_at") - timedelta(days=4))
    with outbox.open_batch() as batch:
        deliver.enqueue(batch, Delivery.objects.get())
    assert (attempt(), outcome(), inbox.requests) == (None, ("failed", "It was not delivered within 3 days."), [])


def test_a_receiver_that_drips_its_answer_is_cut_off(inbox, settings):
    done = threading.Event()

    def drip():
        with server.accept()[0] as peer, suppress(OSError):
            peer.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while not done.wait(0.1):
                peer.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        host = f"127.0.0.1:{server.getsockname()[1]}"
        settings.WEBHOOK_PRIVATE_HOSTS, settings.WEBHOOK_TIMEOUT_SECONDS = [host], 0.5
        Webhook.objects.update(url=f"http://{host}")
        threading.Thread(target=drip, daemon=True).start()
        assert (attempt(), outcome()) == (1, ("pending", "No answer within 0.5 s."))
        done.set()


def test_a_private_address_is_refused_when_it_is_added_and_again_when_it_is_called(api, inbox, receiver, settings):
    settings.WEBHOOK_PRIVATE_HOSTS = []
    for host in ("127.0.0.1", "LOCALHOST", "[::ffff:127.0.0.1]"):
        refusal = api.post("/api/v1/webhooks", {"url": f"http://{host}:{receiver.server_port}/"}).json()
        assert (refusal["code"], "USEAGENT_WEBHOOK_PRIVATE_HOSTS" in refusal["detail"]) == ("private_address", True)
    assert (attempt(), outcome()[0], inbox.requests) == (None, "failed", [])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"url": "hooks.invalid/a"}, "starts with https://"),
        ({"url": "https://a:b@hooks.invalid/"}, "user or password"),
        ({"url": "https://hooks.invalid:99999/"}, "is not a host"),
        ({"events": ["run.done"]}, "not a valid choice"),
    ],
)
def test_bad_input_names_its_cause(api, values, cause):
    assert cause in api.post("/api/v1/webhooks", {"url": "https://hooks.invalid/", **values}).json()["detail"]


def test_only_owners_see_webhooks_and_a_secret_is_shown_once(api, api_for, owner, inbox):
    path = f"/api/v1{inbox.path}"
    assert api_for(MemberFactory(organization=owner.organization)).get(path).status_code == 403
    assert api_for(MemberFactory(role="owner")).get(f"{path}/deliveries").status_code == 404
    assert inbox.webhook["secret"] not in api.get(path).text + str(Webhook.objects.values().get())
    inbox.webhook = api.post(f"{path}/rotate").json()
    attempt()
    assert inbox.events(1)[0]["type"] == "ping"


def test_the_admin_adds_and_deletes_a_webhook(client, owner):
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    form = {
        "organization": owner.organization_id,
        "url": "HTTPS://hooks.invalid/",
        "events": "task.stalled",
        "enabled": "on",
    }
    assert re.search("whsec_.{44}", client.post("/admin/webhooks/webhook/add/", form, follow=True).text)
    webhook = Webhook.objects.get()
    client.post("/admin/webhooks/webhook/", {"action": "ping", "_selected_action": webhook.id})
    assert (webhook.events, webhook.deliveries.count()) == (["task.stalled"], 1)
    client.post(f"/admin/webhooks/webhook/{webhook.id}/delete/", {"post": "yes"})
    assert not Webhook.objects.exists()
