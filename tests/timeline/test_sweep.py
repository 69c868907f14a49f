"""Visits every page. The lists come from the sidebar and the admin's registry, so a new page is swept too."""

import pytest
from django.contrib import admin
from django.urls import reverse
from playwright.sync_api import expect

from tests import environment
from tests.gateway import call
from tests.timeline import scene
from tests.timeline.browser import DESKTOP, PHONE, new_page, overflow, serious_findings, sign_in_as_superuser
from tests.tools import owner_of
from useagent.journeys.stack import Stack

pytestmark = pytest.mark.journey
LONG_WORD = "w" * 60
SETTLE = """async () => {
    await new Promise(requestAnimationFrame);
    for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
}"""


def faults(page, address, *, axe=True, status=200):
    """At both widths, starting with the one that the page has. With `axe`, the phone's is in the dark theme."""
    answer = page.goto(address, wait_until="networkidle" if axe else "load")
    found = [] if answer.status == status else [f"status {answer.status}"]
    for size in (page.viewport_size, PHONE if page.viewport_size == DESKTOP else DESKTOP):
        page.set_viewport_size(size)
        if axe:
            page.emulate_media(color_scheme="dark" if size == PHONE else "light")
            page.evaluate(SETTLE)
            found += serious_findings(page)
        if (excess := overflow(page)) > 0:
            found.append(f"{excess} px too wide for {size['width']}")
    return [f"{address}: {fault}" for fault in found]


def hrefs(page, selector):
    return page.locator(selector).evaluate_all("links => links.map(link => link.href)")


@pytest.fixture(scope="module")
def stack(new_database):
    """Not the shared one: a superuser sees all rows, so the sweep would depend on the tests before it."""
    with Stack(environment.new_folder("swept"), DATABASE_URL=new_database()) as own:
        yield own
    assert "Traceback" not in own.log.read_text()


@pytest.fixture(scope="module")
def staged(stack):
    """Puts something on most pages of the superuser's organization, and returns runs to look at."""
    user = owner_of(stack)
    user.put("/secrets/SWEPT", value="not a real secret")
    user.put("/tools/unpolled", description=LONG_WORD)
    user.post("/tools/unpolled/tasks", input={})
    user.post("/environments", name=LONG_WORD)
    user.post("/allowed-hosts", host=f"{LONG_WORD}.invalid")
    user.post("/schedules", name=LONG_WORD, cron="0 9 1 1 *", run={"prompt": LONG_WORD * 3, "engine": "shell"})
    steps = [
        f"printf '%0300d' 0 | tee a.txt #{LONG_WORD}",
        call("publish_artifact", path="a.txt"),
        call("create_workpiece", kind="document", title=LONG_WORD, content=LONG_WORD * 3),
        call("remember", text=LONG_WORD * 3),
    ]
    return [*scene.play(user), user.run("\n".join(steps))]


def test_the_checks_do_find_faults(visitor):
    visitor.goto("/login")
    visitor.evaluate("document.body.append(Object.assign(new Image(5000, 5), {src: '/static/timeline/logo.svg'}))")
    assert overflow(visitor) > 0
    assert [finding.split(":")[0] for finding in serious_findings(visitor)] == ["image-alt"]


def test_pages_for_getting_in(visitor, stack):
    found = faults(visitor, "/login") + faults(visitor, owner_of(stack).post("/invites")["url"])
    found += faults(visitor, "/login/spent", status=410) + faults(visitor, "/nowhere", status=404)
    assert found == []


def test_every_page_of_the_timeline(browser, stack, staged):
    complaints = []
    page = new_page(browser, stack.url, complaints)
    sign_in_as_superuser(page, stack)
    linked = [
        link for link in dict.fromkeys(hrefs(page, ".sidebar a")) if "/admin/" not in link and "/api/" not in link
    ]
    found = []
    for address in [*linked, *(run["url"] for run in staged)]:
        found += faults(page, address)
        deeper = [link for link in hrefs(page, "main .page a") if link.startswith(f"{address.rstrip('/')}/")]
        for link in [] if address == f"{stack.url}/" else list(dict.fromkeys(deeper))[:2]:
            found += faults(page, link)
    page.goto("/api/v1/docs")
    expect(page.locator(".opblock").first).to_be_visible()
    assert not found + complaints, "\n".join(found + complaints)


@pytest.mark.timeout(600)
def test_every_list_and_form_of_the_admin(browser, stack, staged):
    complaints = []
    page = new_page(browser, stack.url, complaints)
    sign_in_as_superuser(page, stack)
    run = f"/admin/runs/run/{staged[0]['id']}/change/"
    found = faults(page, reverse("admin:index"))
    lists = [reverse(f"admin:{m._meta.app_label}_{m._meta.model_name}_changelist") for m in admin.site._registry]
    in_sidebar = hrefs(page, "#nav-sidebar a")
    for address in (run, f"{run}?show=frames", "/admin/runs/run/add/"):
        found += faults(page, address)
    for address in lists:
        assert stack.url + address in in_sidebar
        found += faults(page, address, axe=False)
        for form in hrefs(page, f"a[href='{address}add/']")[:1] + hrefs(page, "#result_list tbody th a")[:1]:
            found += faults(page, form, axe=False)
    assert not found + complaints, "\n".join(found + complaints)
