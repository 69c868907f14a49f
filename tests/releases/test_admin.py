import pytest
from playwright.sync_api import expect

from apps.engines.catalog import PACKAGED
from apps.engines.install import install
from apps.releases.models import CaseResult, Release
from apps.releases.pointer import Pointer, Shelf
from tests import factories
from tests.releases.source import is_new, states
from tests.timeline.browser import button, chromium, new_page, sign_in_as_superuser
from useagent import config
from useagent.journeys.stack import until

LIST = "/admin/releases/release/"


@pytest.fixture
def shelf(settings, tmp_path):
    settings.HOME = settings.ENGINES_DIR = tmp_path
    return Shelf(tmp_path)


@pytest.fixture
def superuser(client, db):
    client.force_login(factories.MemberFactory(role="owner", user__is_superuser=True).user)
    return client


def test_an_owner_who_is_no_superuser_can_neither_ship_nor_roll_back(client, owner, shelf, source):
    shelf.point(Pointer("new", "old"))
    client.force_login(owner.user)
    asked = {"source": source.folder, "ref": "HEAD"}
    answers = [client.get(LIST), client.post(f"{LIST}ship/", asked), client.post(f"{LIST}roll-back/")]
    assert [each.status_code for each in answers] == [403] * 3
    assert not (shelf.folder / "log").exists()


def test_the_form_says_why_it_cannot_ship(superuser, shelf, source):
    def said(**asked):
        return superuser.post(f"{LIST}ship/", {"source": source.folder, "ref": "HEAD", **asked}).text

    assert "not a git repository" in said(source=shelf.folder.parent)
    assert "There is no commit named" in said(ref="nowhere")
    assert "useagent engines install opencode" in said()
    assert "no earlier release" in superuser.post(f"{LIST}roll-back/", follow=True).text


@pytest.mark.parametrize("passed", [True, False])
def test_a_cases_log_is_shown_and_stays_text(superuser, passed):
    release = Release.objects.create(commit="abc", subject="<b>subject</b>")
    CaseResult.objects.create(release=release, column="codex", case="cancel", passed=passed, seconds=2, log="<b>log")
    page = superuser.get(f"{LIST}{release.id}/change/").text
    assert ("&lt;b&gt;log" in page, "<b>" in page) == (True, False)


@pytest.mark.journey
@pytest.mark.thorough
@pytest.mark.timeout(900)
def test_the_buttons_ship_and_roll_back(make_stack, source):
    install(PACKAGED["opencode"], config.engines_folder())
    stack, complaints = make_stack(), []
    shelf = Shelf(stack.home)
    source.mark()

    def ends_as(*wanted):
        until(lambda: "Active: " in (said := (shelf.folder / "log").read_text()) or "Error: " in said, 600)
        assert (is_new(stack), states(stack)) == wanted, (shelf.folder / "log").read_text()
        (shelf.folder / "log").unlink()
        until(lambda: not shelf.busy())

    with chromium() as browser:
        page = new_page(browser, stack.url, complaints)
        sign_in_as_superuser(page, stack)
        page.goto(LIST)
        page.get_by_role("link", name="Ship", exact=True).click()
        page.get_by_label("Source").fill(str(source.folder))
        page.get_by_label("opencode").check()
        button(page, "Ship a release").click()
        expect(page.get_by_text("Started.")).to_be_visible()
        ends_as(True, ["active"])
        page.goto(LIST)
        page.get_by_role("link", name="Mark it").click()
        expect(page.get_by_role("columnheader")).to_have_text(["Case", "migration guard", "opencode", "production"])
        expect(page.get_by_text("Passed", exact=True)).to_have_count(7)
        page.goto(LIST)
        page.get_by_role("link", name="Roll back").click()
        button(page, "Roll back").click()
        expect(page.get_by_text("Started.")).to_be_visible()
        ends_as(False, ["rolled back"])
    assert complaints == []
