"""Slack on loopback: the Web API, the Events API's sender, Socket Mode, and people who type and press buttons.

with Slack() as slack, Stack(home, **slack.settings) as stack:
    team = slack.team().install(User(stack.url, stack.api_key))
    asked = team.mention("echo hello")
    team.wait_for(asked, "hello")
"""

import hashlib
import hmac
import json
import secrets
import threading
import time
import uuid
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

import httpx
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from useagent.journeys.loopback import Loopback, Reply, Request
from useagent.journeys.slack_api import BOT, CHANNELS, WebApi, new_ts
from useagent.journeys.stack import until
from useagent.journeys.user import PATIENCE, Json, User

MEMBER = "U1MEMBER"
GENERAL = CHANNELS["general"]
SIGN_IN = Reply(200, b"<!DOCTYPE html><title>Sign in</title>", (("Content-Type", "text/html"),))


class Team(WebApi):
    """One workspace, with our app in it."""

    def __init__(self, slack: "Slack") -> None:
        super().__init__(f"T{secrets.token_hex(5).upper()}")
        self.slack = slack
        self.bot_token, self.app_token = f"xoxb-{self.team_id}-1", f"xapp-{self.team_id}-1"
        self.signing_secret, self.events_url = secrets.token_hex(16), ""
        #: By method, what its next calls meet: None, seconds of rate limit, an error code, "drop" or "lose".
        #: "drop" ends the connection after doing the work, and "lose" before.
        self.faults: dict[str, deque[int | str | None]] = defaultdict(deque)
        self.sockets: list[ServerConnection] = []
        self.acknowledged: set[str] = set()

    def install(self, user: User, *, socket_mode: bool = False) -> Self:
        """Connect the user's organization, link `MEMBER` to them, and make `shell` the engine of #general."""
        secret = {"app_token": self.app_token} if socket_mode else {"signing_secret": self.signing_secret}
        connected = user.put("/slack", bot_token=self.bot_token, **secret)
        self.events_url = "" if socket_mode else connected["events_url"]
        user.post("/slack/links", slack_user_id=MEMBER)
        user.post("/slack/channels", channel_id=GENERAL, engine="shell")
        return self

    def write(self, text: str, *, under: Json | None = None, **fields: Any) -> Json:
        """A person's message, of which the app has not been told. `text` is in Slack's markup."""
        message = {"channel": GENERAL, "user": MEMBER, "ts": new_ts(), "text": text}
        if under:
            message |= {"channel": under["channel"], "thread_ts": under["ts"], "parent_user_id": under["user"]}
        self.messages.append(message | fields)
        return self.messages[-1]

    def events(self, message: Json) -> list[Json]:
        """What Slack sends for a message: a mention comes twice."""
        direct = message["channel"].startswith("D")
        kinds = [{"type": "message", "channel_type": "im" if direct else "channel"}]
        if "files" in message:
            kinds[0]["subtype"] = "file_share"
        if f"<@{BOT}>" in message["text"] and not direct:
            kinds.insert(0, {"type": "app_mention"})
        envelope = {"type": "event_callback", "team_id": self.team_id}
        return [{**envelope, "event_id": f"Ev{uuid.uuid4().hex}", "event": message | kind} for kind in kinds]

    def say(self, text: str, **options: Any) -> Json:
        message = self.write(text, **options)
        for event in self.events(message):
            self.deliver(event)
        return message

    def mention(self, typed: str, **options: Any) -> Json:
        escaped = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return self.say(f"<@{BOT}> {escaped}", **options)

    def file(self, name: str, content: bytes) -> Json:
        file_id = f"F{len(self.files)}"
        url = f"{self.slack.url}/files-pri/{self.team_id}/{file_id}"
        self.files[file_id] = {"id": file_id, "name": name, "size": len(content), "content": content}
        self.files[file_id]["url_private_download"] = url
        return {"id": file_id, "name": name}

    def press(self, message: Json, label: str, *, user: str = MEMBER) -> None:
        action = {name: buttons(message)[label][name] for name in ("type", "action_id", "value")}
        where = {"team": {"id": self.team_id}, "channel": {"id": message["channel"]}, "message": message}
        self.deliver({"type": "block_actions", "user": {"id": user}, "actions": [action], **where})

    def deliver(self, payload: Json) -> None:
        """Send it until it is acknowledged. Slack itself gives up after three retries."""
        until(lambda: self.offer(payload), 90, "Slack's event to be acknowledged")

    def offer(self, payload: Json) -> bool:
        """Whether one try was acknowledged within Slack's three seconds."""
        with suppress(httpx.TransportError, ConnectionClosed, TimeoutError):
            if self.events_url:
                return self.slack.http.post(self.events_url, timeout=3, **self.signed(payload)).status_code == 200
            kind = "interactive" if "actions" in payload else "events_api"
            envelope = {"envelope_id": str(uuid.uuid4()), "type": kind, "payload": payload}
            socket = until(lambda: self.sockets[-1:], 3)[0]
            socket.send(json.dumps(envelope))
            return until(lambda: envelope["envelope_id"] in self.acknowledged, 3)
        return False

    def signed(self, payload: Json, *, age: float = 0) -> Json:
        """The `content` and `headers` of an Events API request."""
        body, kind = json.dumps(payload), "application/json"
        if "actions" in payload:
            body, kind = urlencode({"payload": body}), "application/x-www-form-urlencoded"
        at = str(int(time.time() - age))
        signature = hmac.new(self.signing_secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"Content-Type": kind, "X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={signature}"}
        return {"content": body, "headers": headers}

    def posts(self, under: Json | None = None) -> list[Json]:
        """The app's messages in a thread, or else at the top of any channel."""
        return [m for m in self.messages if m["user"] == BOT and m.get("thread_ts") == (under and under["ts"])]

    def wait_for(self, under: Json | None, text: str) -> Json:
        found = until(lambda: [m for m in self.posts(under) if text in shown(m)], PATIENCE, f"{text!r} in Slack")
        return found[0]

    def _apps_connections_open(self) -> Json:
        return {"url": f"{self.slack.socket_url}/link/?ticket={self.team_id}"}


def shown(message: Json) -> str:
    sections = [block["text"]["text"] for block in message["blocks"] if block["type"] == "section"]
    return "\n".join(sections) or message["text"]


def buttons(message: Json) -> dict[str, Json]:
    return {each["text"]["text"]: each for block in message["blocks"] for each in block.get("elements", [])}


class Slack(Loopback):
    """A server must have `settings` in its environment, or it would call the real Slack."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = {"USEAGENT_SLACK_API_URL": f"{self.url}/api"}
        self.http = httpx.Client(trust_env=False)
        self._teams: dict[str, Team] = {}
        self._lock = threading.Lock()
        self._sockets = serve(self._hold, "127.0.0.1", 0)
        self.socket_url = f"ws://127.0.0.1:{self._sockets.socket.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._sockets.serve_forever, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        self._sockets.shutdown()
        self.http.close()
        super().__exit__(*error)

    def team(self) -> Team:
        made = Team(self)
        self._teams[made.team_id] = made
        return made

    def answer(self, request: Request) -> Reply | None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        team = next((each for each in list(self._teams.values()) if token in (each.bot_token, each.app_token)), None)
        path, _, query = request.path.partition("?")
        if path.startswith("/files-pri/"):
            file = team.files.get(path.rpartition("/")[2]) if team else None
            return Reply(200, file["content"]) if file and "content" in file else SIGN_IN
        if not team:
            return Reply(body={"ok": False, "error": "invalid_auth"})
        method, is_json = path.removeprefix("/api/"), "json" in request.headers.get("Content-Type", "")
        if (token == team.app_token) != (method == "apps.connections.open"):
            return Reply(body={"ok": False, "error": "not_allowed_token_type"})
        arguments = json.loads(request.body) if is_json else dict(parse_qsl(request.body.decode() or query))
        arguments.pop("token", None)
        with self._lock:
            team.calls.append(method)
            fault = team.faults[method].popleft() if team.faults[method] else None
            if isinstance(fault, int):
                return team.limit(method, fault)
            if fault in (None, "drop"):
                reply = team.call(method, arguments)
                return None if fault else reply
            return None if fault == "lose" else Reply(body={"ok": False, "error": fault})

    def _hold(self, socket: ServerConnection) -> None:
        assert socket.request
        team = self._teams[socket.request.path.rpartition("=")[2]]
        team.sockets.append(socket)
        with suppress(ConnectionClosed):
            socket.send(json.dumps({"type": "hello", "num_connections": len(team.sockets)}))
            for text in socket:
                team.acknowledged.add(json.loads(text)["envelope_id"])
        team.sockets.remove(socket)
