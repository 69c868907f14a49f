"""One workspace's side of Slack's Web API, with the limits that Slack documents."""

import itertools
import math
import re
import time
from collections import defaultdict, deque
from typing import Any

from useagent.journeys.loopback import Reply
from useagent.journeys.user import Json

BOT = "UB0T"
CHANNELS = {"general": "C1GENERAL", "builds": "C2BUILDS"}
POST_BURST = 3  # One post a second in a channel, with short bursts allowed.
PER_MINUTE = {"chat.update": 50, "conversations.history": 50, "conversations.replies": 50, "users.conversations": 50}
PAGE = 15
_sequence = itertools.count()


class Refusal(Exception):
    """Slack's error code."""


def new_ts() -> str:
    return f"{int(time.time())}.{next(_sequence) % 10**6:06}"


class WebApi:
    def __init__(self, team_id: str) -> None:
        self.team_id = team_id
        self.channels = dict(CHANNELS)
        self.messages: list[Json] = []
        self.notes: list[Json] = []
        self.files: dict[str, Json] = {}
        self.calls: list[str] = []
        #: What a well-behaved app never causes: a ping, a message cut by Slack, an ignored or an earned 429.
        self.violations: list[str] = []
        self._recent: dict[str, deque[float]] = defaultdict(deque)
        self._limited_until: dict[str, float] = defaultdict(float)

    def limit(self, method: str, seconds: int) -> Reply:
        self._limited_until[method] = time.monotonic() + seconds
        return Reply(429, {"ok": False, "error": "ratelimited"}, (("Retry-After", str(seconds)),))

    def call(self, method: str, arguments: Json) -> Reply:
        if wait := self._over_limit(method, arguments):
            return self.limit(method, math.ceil(wait))
        try:
            return Reply(body={"ok": True, **getattr(self, "_" + method.replace(".", "_").lower())(**arguments)})
        except Refusal as refusal:
            return Reply(body={"ok": False, "error": str(refusal)})

    def _over_limit(self, method: str, arguments: Json) -> float:
        now = time.monotonic()
        if now < self._limited_until[method]:
            self.violations.append(f"{method} ignored Retry-After")
            return self._limited_until[method] - now
        posting = method == "chat.postMessage"
        most, span = (POST_BURST, POST_BURST) if posting else (PER_MINUTE.get(method, 100), 60)
        recent = self._recent[f"{method} {arguments['channel'] if posting else ''}"]
        while recent and recent[0] <= now - span:
            recent.popleft()
        if len(recent) >= most:
            self.violations.append(f"{method} passed its rate limit")
            return recent[0] + span - now
        recent.append(now)
        return 0

    def _check(self, channel: str, text: str, blocks: list[Json], options: Json) -> None:
        if channel not in self.channels.values() and not channel.startswith("D"):
            raise Refusal("channel_not_found")
        sections = [block["text"] for block in blocks if block["type"] == "section"]
        if len(blocks) > 50 or any(not 0 < len(section["text"]) <= 3000 for section in sections):
            raise Refusal("invalid_blocks")
        if not text:
            raise Refusal("no_text")
        automatic = options.get("link_names") or options.get("parse") == "full"
        for said, parsed in [(text, automatic), *((each["text"], not each.get("verbatim")) for each in sections)]:
            pings = re.findall(r"<[!@][^>]*>" + (r"|@\w+" if parsed else ""), said)
            self.violations += [f"pinged {each}" for each in pings]

    def _chat_postmessage(self, channel: str, text: str = "", blocks: Any = (), **options: Any) -> Json:
        self._check(channel, text, blocks, options)
        if len(text.encode("utf-16-le")) > 8000:
            self.violations.append("a message of over 4,000 characters was split")
        kept = {name: options[name] for name in ("thread_ts", "metadata") if name in options}
        message = {"channel": channel, "ts": new_ts(), "user": BOT, "bot_id": "B0T", "text": text, "blocks": blocks}
        self.messages.append(message | kept)
        return {"channel": channel, "ts": message["ts"]}

    def _chat_update(self, channel: str, ts: str, text: str = "", **options: Any) -> Json:
        self._check(channel, text, options.get("blocks", []), options)
        if len(text) > 4000:
            raise Refusal("msg_too_long")
        for message in self.messages:
            if (message["channel"], message["ts"], message["user"]) == (channel, ts, BOT):
                message.update(text=text, blocks=options.get("blocks", message["blocks"]))
                return {"channel": channel, "ts": ts}
        raise Refusal("message_not_found")

    def _chat_postephemeral(self, channel: str, user: str, text: str, **options: Any) -> Json:
        self._check(channel, text, [], options)
        self.notes.append({"channel": channel, "user": user, "text": text, "thread_ts": options.get("thread_ts")})
        return {"message_ts": new_ts()}

    def _conversations_replies(self, channel: str, ts: str, **options: Any) -> Json:
        thread = [
            each for each in self.messages if each["channel"] == channel and ts in (each["ts"], each.get("thread_ts"))
        ]
        if not thread:
            raise Refusal("thread_not_found")
        return _history(thread, **options)

    def _conversations_history(self, channel: str, **options: Any) -> Json:
        tops = [each for each in self.messages if each["channel"] == channel and "thread_ts" not in each]
        return _history(tops[::-1], **options)

    def _users_conversations(self, cursor: str = "", **options: Any) -> Json:
        return _page("channels", [{"id": id, "name": name} for name, id in self.channels.items()], cursor)

    def _users_info(self, user: str) -> Json:
        return {"user": {"id": user, "name": user.lower(), "real_name": f"User {user}"}}

    def _files_info(self, file: str) -> Json:
        if file not in self.files:
            raise Refusal("file_not_found")
        return {"file": {name: value for name, value in self.files[file].items() if name != "content"}}

    def _auth_test(self) -> Json:
        return {"team": "Loopback", "team_id": self.team_id, "user_id": BOT, "bot_id": "B0T"}


def _history(messages: list[Json], oldest: str = "0", cursor: str = "", **options: Any) -> Json:
    found = [dict(each) for each in messages if float(each["ts"]) > float(oldest)]
    for message in found if options.get("include_all_metadata") not in ("1", "true") else ():
        message.pop("metadata", None)
    return _page("messages", found, cursor)


def _page(key: str, rows: list[Json], cursor: str) -> Json:
    end = int(cursor or 0) + PAGE
    return {key: rows[end - PAGE : end], "response_metadata": {"next_cursor": str(end) if end < len(rows) else ""}}
