"""One organization makes something of every kind, and another then tries every route on all of it."""

import re

import pytest
import yaml

from tests.tools import query
from useagent.journeys.matrix import chosen_cases
from useagent.journeys.script import shell
from useagent.journeys.stack import until
from useagent.journeys.world import open_world

pytestmark = [pytest.mark.journey, pytest.mark.timeout(600)]

FILLING = ["approval", "upload", "artifact publish", "workpieces", "secret containment", "Slack round trip"]
FILLING += ["worker tool with retry and stall", "schedule and webhook", "edit, verify and pull request"]
ID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
NAMES = ("id", "name", "provider", "host", "channel_id")


def fill(world):
    for case in chosen_cases({"only": FILLING}):
        case.walk(world)
    user = world.user
    user.add_puppet()
    user.post("/invites")
    user.post("/memories", text="ours", scope="organization")
    user.post("/environments", name="ours")
    user.post("/allowed-hosts", host="example.com")
    user.post(
        "/connections", provider="ours", base_url=f"{world.lab.model.url}/v1", model="m", check=False, default=False
    )
    user.post(f"/threads/{world.run(shell('true'))['thread_id']}/checkpoint?wait=60")
    owed = "SELECT 1 FROM core_outboxrow UNION SELECT 1 FROM runs_run WHERE sealed_at IS NULL"
    until(lambda: not query(world.lab.stack, owed), what="the last seals and deliveries")


def body_for(path):
    """This one is read before the object is looked for."""
    return {"inputs": [{}]} if path.endswith("/tasks/batch") else {}


def rows(user, path):
    answer = user.http.get(path)
    return answer.json().get("results", []) if answer.status_code == 200 else []


def addresses(user, template):
    """The template, with each of its parameters filled from the list that comes before it."""
    head, brace, rest = template.partition("/{")
    if not brace:
        return [template]
    name, _, tail = rest.partition("}")
    listed = rows(user, head) or rows(user, f"/{head.rpartition('/')[2]}")
    keys = [row.get(name) or next(row[key] for key in NAMES if key in row) for row in listed[:2] + listed[-1:]]
    return [found for key in keys for found in addresses(user, f"{head}/{key}{tail}")]


def test_no_route_shows_or_changes_another_organizations_objects():
    with open_world({}) as world:
        fill(world)
        user, stranger = world.user, world.user.in_new_organization()
        routes = schema(user)
        lists = [path for path, methods in routes.items() if "{" not in path and "get" in methods]
        before = {path: rows(user, path) for path in lists}
        ours = set(ID.findall(str(before)))
        assert [path for path in lists if ours & set(ID.findall(stranger.http.get(path).text))] == []
        found = {template: addresses(user, template) for template in routes if "{" in template}
        assert [template for template, paths in found.items() if not paths] == []
        tries = {(method, path) for template in found for method in routes[template] for path in found[template]}
        # A PUT by name makes the stranger's own object of that name, so those come last and may succeed.
        by_name = {(method, path) for method, path in tries if method == "put" and not ID.search(path)}
        answers = {
            each: stranger.http.request(*each, json=body_for(each[1])) for each in (*(tries - by_name), *by_name)
        }
        assert [each for each in tries - by_name if answers[each].status_code != 404] == []
        assert [each for each in by_name if ours & set(ID.findall(answers[each].text))] == []
        assert len(tries) > 100
        lasting = [path for path in lists if path not in ("/sandboxes", "/workers")]
        assert [path for path in lasting if rows(user, path) != before[path]] == []


def schema(user):
    described = yaml.safe_load(user.http.get("/schema").text)["paths"]
    return {path.removeprefix("/api/v1"): list(methods) for path, methods in described.items() if "/api/v1" in path}
