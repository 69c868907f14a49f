import pytest
from playwright.sync_api import expect

from tests.timeline.browser import PHONE, chromium, join, new_page, overflow, serious_findings

pytestmark = pytest.mark.journey


def test_a_person_makes_runs_and_pauses_a_schedule(stack, user):
    complaints = []
    with chromium() as browser:
        page = new_page(browser, stack.url, complaints, timezone_id="Europe/Berlin")
        join(page, user, "member")
        page.get_by_role("link", name="Schedules").click()
        page.get_by_role("link", name="New schedule").click()
        expect(page.get_by_label("Time zone")).to_have_value("Europe/Berlin")
        for label, typed in [("Name", "Leap <day>"), ("Prompt", "echo $((6 * 7))"), ("Engine", "shell")]:
            page.get_by_label(label).fill(typed)
        page.get_by_label("Repeat").fill("0 9 30 feb *")
        expect(page.locator("#preview")).to_contain_text("never comes")
        page.get_by_label("Repeat").fill("0 9 29 feb *")
        expect(page.locator("#preview li").first).to_contain_text("29 February")
        assert serious_findings(page) == []
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Run now").click()
        expect(page.locator("#runs")).to_contain_text("42")
        page.get_by_role("link", name="Schedules").click()
        page.get_by_role("link", name="Leap <day>").click()
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        page.wait_for_load_state()
        page.set_viewport_size(PHONE)
        assert (serious_findings(page), overflow(page)) == ([], 0)
    assert [each for each in complaints if "status of 400" not in each] == []
    assert [(each["enabled"], each["timezone"]) for each in user.get("/schedules")["results"]] == [
        (False, "Europe/Berlin")
    ]
