"""GitHub's REST calls for pull requests, as its documentation gives them: list, create, get and update."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from useagent.journeys.loopback import Reply

Json = dict[str, Any]
_PATH = re.compile(r"/repos/(?P<name>[^/]+/[^/]+)/pulls(?:/(?P<number>[0-9]+))?(?:\?(?P<query>.*))?")


def _invalid(**error: str) -> Reply:
    errors = [{"resource": "PullRequest", "code": "custom", **error}]
    return Reply(422, {"message": "Validation Failed", "errors": errors})


class GitHub:
    def __init__(self, url: str, git: Callable[..., str | None]) -> None:
        """`git` runs a command in the named repository, and gives None if it fails."""
        self._url, self._git = url, git
        self._lock = threading.Lock()
        #: By `owner/project`.
        self.pulls: dict[str, list[Json]] = defaultdict(list)
        #: Some plans have no drafts in private repositories.
        self.without_drafts: set[str] = set()

    def answer(self, method: str, target: str, body: bytes, *, allowed: bool) -> Reply:
        if not allowed:
            return Reply(401, {"message": "Bad credentials"})
        found = _PATH.fullmatch(target)
        if not found or self._git(found["name"], "rev-parse") is None:
            return Reply(404, {"message": "Not Found"})
        with self._lock:
            name, pulls = found["name"], self.pulls[found["name"]]
            if not found["number"]:
                query = dict(parse_qsl(found["query"]))
                return self._create(name, json.loads(body)) if method == "POST" else self._list(pulls, query)
            if not 0 < int(found["number"]) <= len(pulls):
                return Reply(404, {"message": "Not Found"})
            pull = pulls[int(found["number"]) - 1]
            if method == "PATCH":
                pull |= {key: value for key, value in json.loads(body).items() if key in ("title", "body", "state")}
            return Reply(200, pull)

    def _list(self, pulls: list[Json], query: dict[str, str]) -> Reply:
        state, head = query.get("state", "open"), query.get("head", "")
        chosen = [each for each in reversed(pulls) if state in ("all", each["state"])]
        # A `head` without its owner filters nothing.
        return Reply(200, [each for each in chosen if ":" not in head or each["head"]["label"] == head])

    def _create(self, name: str, asked: Json) -> Reply:
        owner, pulls = name.partition("/")[0], self.pulls[name]
        if missing := [field for field in ("title", "head", "base") if not asked.get(field)]:
            return _invalid(field=missing[0], code="missing_field")
        head, base = asked["head"].removeprefix(f"{owner}:"), asked["base"]
        for field, branch in (("head", head), ("base", base)):
            if not self._git(name, "rev-parse", "--verify", f"refs/heads/{branch}"):
                return _invalid(field=field, code="invalid")
        if any((each["head"]["ref"], each["base"]["ref"], each["state"]) == (head, base, "open") for each in pulls):
            return _invalid(message=f"A pull request already exists for {owner}:{head}.")
        if not self._git(name, "rev-list", f"{base}..{head}"):
            return _invalid(message=f"No commits between {base} and {head}")
        if asked.get("draft") and name in self.without_drafts:
            return _invalid(message="Draft pull requests are not supported in this repository.")
        number = len(pulls) + 1
        pull = {"number": number, "html_url": f"{self._url}/{name}/pull/{number}", "state": "open"}
        pull |= {"title": asked["title"], "body": asked.get("body"), "draft": asked.get("draft", False)}
        pulls.append(pull | {"head": {"ref": head, "label": f"{owner}:{head}"}, "base": {"ref": base}})
        return Reply(201, pulls[-1])
