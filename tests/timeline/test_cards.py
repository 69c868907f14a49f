"""The cards of other features, from their real events."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from tests.timeline.browser import assert_equals_a_fresh_load, button, join, new_page, send, serious_findings
from tests.tools import gate, owner_of, workspace
from useagent.journeys.forge import Forge

pytestmark = pytest.mark.journey


def call(tool, **arguments):
    return f"useagent-tool {tool} {shlex.quote(json.dumps(arguments))} >/dev/null"


@pytest.mark.thorough
def test_files_workpieces_memories_tasks_and_subagents(page, user, stack):
    user.put("/tools/unpolled", description="Nobody polls it.", poll_timeout_seconds=1, retry_count=0)
    wait = call("wait_for_children")
    steps = [
        gate("go"),
        "echo '<h1>report</h1>' > report.html",
        call("publish_artifact", path="report.html"),
        call("create_workpiece", kind="document", title="Launch plan", content="one"),
        call("remember", text="Deploys go out on Tuesdays"),
        call("recall", query="deploys"),
        call("unpolled"),
        call("spawn_children", prompts=[f"{call('spawn_children', prompts=['echo grandchild'])}; {wait}"]),
        wait,
    ]
    run = user.submit("\n".join(steps))
    page.goto(run["url"])
    (workspace(stack, run) / "go").touch()
    expect(page.locator("#status")).to_have_text("Completed")
    expect(page.locator(".tree")).to_have_text("echo grandchild (completed)")
    expect(page.locator(".tile", has_text="Worker tool unpolled")).to_contain_text("failed")
    expect(page.get_by_text("Recalled 1 memory")).to_be_visible()
    assert_equals_a_fresh_load(page)
    page.locator("summary .title", has_text="report.html").click()
    expect(page.locator(".step pre", has_text="<h1>report</h1>")).to_be_visible()
    assert serious_findings(page) == []
    assert page.request.get(page.get_by_role("link", name="Launch plan").get_attribute("href")).ok
    page.get_by_role("link", name="echo grandchild", exact=True).click()
    expect(page.get_by_text("A subagent of")).to_be_visible()


@pytest.mark.thorough
def test_a_refused_host_is_allowed_in_one_click(page, user):
    run = user.run("curl -s http://docs.invalid/")
    page.goto(run["url"])
    button(page, "Allow docs.invalid").click()
    expect(page.get_by_text("Allowed for this thread")).to_be_visible()
    assert [each["host"] for each in user.get("/allowed-hosts", thread_id=run["thread_id"])["results"]] == [
        "docs.invalid"
    ]


@pytest.mark.thorough
def test_from_the_composer_to_a_diff_and_a_pull_request(browser, make_stack, complaints):
    with Forge() as forge:
        stack = make_stack(USEAGENT_GIT_PRIVATE_HOSTS=forge.host, NO_PROXY="*", no_proxy="*")
        user, page = owner_of(stack), new_page(browser, stack.url, complaints)
        forge.connect(user)
        user.post("/environments", name="web", variables={"WORD": "two"})
        join(page, user)
        button(page, "Options").click()
        page.get_by_label("Repository").fill(forge.create("team/app", {"a file.txt": "one\n"}).url)
        page.get_by_label("Environment").select_option("web")
        page.get_by_label("Open a pull request").check()
        send(page, "echo $WORD >> 'a file.txt'")
        expect(page.locator(".tile", has_text="Pull request #1 opened")).to_be_visible()
        assert_equals_a_fresh_load(page)
        page.get_by_text("1 file changed").click()
        expect(page.locator(".diff .added")).to_have_text("two")
        expect(page.locator(".step .step .title")).to_have_text("a file.txt")
        page.context.close()
