"""A webhook receiver on loopback. It checks signatures with the Standard Webhooks reference library."""

import threading
import uuid
from collections import deque
from typing import Any

from standardwebhooks import Webhook

from useagent.journeys.loopback import Loopback, Reply, Request
from useagent.journeys.stack import until
from useagent.journeys.user import Json, User


class Inbox:
    """One webhook's end. It answers with what is in `replies`, then with 200, and not at all while `open` is clear."""

    def __init__(self) -> None:
        self.webhook: Json = {}
        self.requests: list[Request] = []
        self.replies: deque[Reply | None] = deque()
        self.open = threading.Event()
        self.open.set()

    @property
    def path(self) -> str:
        return f"/webhooks/{self.webhook['id']}"

    def events(self, count: int = 0) -> list[Json]:
        """Wait for so many requests. Each is a verified payload, with its `webhook-id` as `id`."""
        until(lambda: len(self.requests) >= count, 90, f"{count} webhook requests")
        verify = Webhook(self.webhook["secret"]).verify
        return [
            {**verify(each.body, dict(each.headers)), "id": each.headers["webhook-id"]} for each in self.requests[:]
        ]


class Receiver(Loopback):
    """A server must have `settings` in its environment before it may call this."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = {"USEAGENT_WEBHOOK_PRIVATE_HOSTS": self.host}
        self._inboxes: dict[str, Inbox] = {}

    def subscribe(self, user: User, **webhook: Any) -> Inbox:
        path = f"/{uuid.uuid4()}"
        inbox = self._inboxes[path] = Inbox()
        inbox.webhook = user.post("/webhooks", url=self.url + path, **webhook)
        return inbox

    def answer(self, request: Request) -> Reply | None:
        inbox = self._inboxes[request.path]
        inbox.requests.append(request)
        while not inbox.open.wait(0.1) and not self.closing.is_set():
            pass
        return inbox.replies.popleft() if inbox.replies else Reply()
