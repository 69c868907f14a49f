"""A real Chromium, and the checks that every page must pass."""

import re
import subprocess
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from useagent.journeys.stack import until

TOOLS = Path(__file__).parents[2] / ".ci" / "javascript"
PASSWORD = "correct horse battery"
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 740}
#: What Chromium itself reports while a server is away, or when it answers with an error status.
NETWORK_NOISE = re.compile("Failed to load resource|WebSocket connection to")
#: A person sees no page until its script has run (`blocking="render"`). Playwright would, and would act too early.
UNSEEN_UNTIL_READY = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("html { visibility: hidden }");
    document.adoptedStyleSheets = [sheet];
    addEventListener("DOMContentLoaded", () => (document.adoptedStyleSheets = []));
}"""


@contextmanager
def chromium():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=["--no-proxy-server"])
        yield browser
        browser.close()


def new_page(browser, url, complaints, **options):
    """A page with cookies of its own. Its console's errors are added to `complaints`."""
    context = browser.new_context(base_url=url, **{"viewport": DESKTOP, "reduced_motion": "reduce", **options})
    context.set_default_timeout(60_000)
    context.add_init_script(UNSEEN_UNTIL_READY)
    context.on(
        "console", lambda said: said.type == "error" and complaints.append(f"{said.text} {said.location['url']}")
    )
    context.on("weberror", lambda raised: complaints.append(str(raised.error.stack)))
    return context.new_page()


def join(page, user, role="owner", name=None):
    """Sign up through an invitation to the user's organization."""
    name = name or f"person-{uuid.uuid4().hex[:8]}"
    page.goto(user.post("/invites", role=role)["url"])
    page.get_by_label("Username").fill(name)
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    expect(page.get_by_role("heading", name="Threads", exact=True)).to_be_visible()
    return name


def sign_in_as_superuser(page, stack):
    page.goto(re.search(r"http\S+", stack.cli("login-link").stdout)[0])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, prompt):
    expect(page.locator("[name=send]")).to_be_enabled()
    page.locator("[name=prompt]").fill(prompt)
    page.keyboard.press("Control+Enter")


def assert_equals_a_fresh_load(page):
    fresh = page.context.new_page()
    fresh.goto(page.url)
    followed, loaded = page.locator("#runs"), fresh.locator("#runs")
    with suppress(TimeoutError):
        until(lambda: followed.inner_html() == loaded.inner_html())
    assert followed.inner_html() == loaded.inner_html()
    fresh.close()


def eventually(page, expression):
    """`wait_for_function` needs `eval`, which the pages' policy forbids."""
    return until(lambda: page.evaluate(expression), what=expression)


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


@cache
def _axe():
    script = TOOLS / "node_modules" / "axe-core" / "axe.min.js"
    if not script.exists():
        subprocess.run(["npm", "ci", "--silent"], cwd=TOOLS, check=True)
    return script.read_text()


def serious_findings(page, within="html"):
    page.evaluate(f"() => {{ if (!window.axe) {{ {_axe()} }} }}")
    found = page.evaluate("within => axe.run(within, {resultTypes: ['violations'], preload: false})", within)
    grave = [each for each in found["violations"] if each["impact"] in ("serious", "critical")]
    return [f"{each['id']}: {node['html'][:160]}" for each in grave for node in each["nodes"][:3]]
