"""The cards of other features, from their real events."""

import base64
import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests import gateway
from tests.desktop.test_desktop import OPEN, SERVE
from tests.timeline.browser import assert_equals_a_fresh_load, button, join, new_page, send, serious_findings
from tests.tools import gate, owner_of, workspace
from useagent.journeys.forge import Forge
from useagent.journeys.stack import until

pytestmark = pytest.mark.journey


def call(tool, **arguments):
    return f"{gateway.call(tool, **arguments)} >/dev/null"


def shows(element, colour):
    """Wait until the middle of the element is drawn in about this colour."""

    def near():
        picture = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
        middle = picture.getpixel((picture.width // 2, picture.height * 3 // 5))
        return all(abs(seen - wanted) < 40 for seen, wanted in zip(middle, colour, strict=True))

    until(near, what=f"the colour {colour}")


def test_previews_are_drawn_and_a_broken_file_says_so(page, user):
    files = {"a.png": (255, 0, 0), "b.mp4": (0, 0, 255), "c.pdf": (0, 255, 0)}
    pdf = io.BytesIO()
    Image.new("RGB", (200, 200), files["c.pdf"]).save(pdf, "PDF")
    steps = [
        "ffmpeg -v error -f lavfi -i color=red:64x64 -frames:v 1 a.png",
        "ffmpeg -v error -f lavfi -i color=blue:64x36:d=0.2 b.mp4",
        f"echo {base64.b64encode(pdf.getvalue()).decode()} | base64 -d > c.pdf",
        "echo 'pass # <b>' | tee d.py > e.png",
        *(call("publish_artifact", path=name) for name in (*files, "d.py", "e.png")),
    ]
    page.goto(user.run("\n".join(steps))["url"])
    for name in ("b.mp4", "c.pdf", "d.py"):
        page.locator("summary", has_text=name).click()
    for name, colour in files.items():
        shows(page.locator(".step", has_text=f"Download {name}").locator(".media"), colour)
    expect(page.locator(".source span")).to_have_text(["pass", "# <b>"])
    expect(page.locator(".step", has_text="Download e.png")).to_contain_text("There is no preview")
    assert serious_findings(page) == []


@pytest.mark.thorough
def test_the_screen_follows_the_desktop_in_one_image(page, user, stack):
    blue = "sed s/f00/00f/ index.html > blue.html"
    run = user.submit(f"{SERVE}{OPEN}; {gate('go')}; {blue}; {call('desktop_open', url='localhost:8123/blue.html')}")
    page.goto(run["url"])
    shows(page.locator(".screen"), (255, 0, 0))
    page.evaluate("window.first = document.querySelector('.screen')")
    (workspace(stack, run) / "go").touch()
    expect(page.locator("#status")).to_have_text("Completed")
    shows(page.locator(".screen"), (0, 0, 255))
    assert page.evaluate("window.first.isConnected")
    assert_equals_a_fresh_load(page)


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
