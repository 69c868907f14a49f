import pytest
from playwright.sync_api import expect

from tests.timeline.browser import PHONE, overflow, serious_findings

pytestmark = pytest.mark.journey
MARKUP = "<img src=x onerror=alert(1)>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def is_sound(page):
    assert serious_findings(page) == []
    wide = page.viewport_size
    page.set_viewport_size(PHONE)
    assert overflow(page) == 0
    page.set_viewport_size(wide)


@pytest.mark.thorough
def test_a_person_writes_a_document_meets_a_conflict_loses_nothing_and_restores(page, user):
    page.goto("/workpieces")
    page.get_by_label("Title").fill(MARKUP)
    press(page, "Create")
    page.get_by_label("Content").fill(f"# Mine\n\n{MARKUP} ![pic](http://127.0.0.1:1/x) [a](javascript:alert(1))")
    path = f"/workpieces/{user.get('/workpieces')['results'][0]['id']}"
    user.http.patch(path, json={"base_revision": 1, "content": "# Theirs"})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Revision 2 was saved")
    is_sound(page)
    press(page, "Save over revision 2")
    expect(page.locator("article")).to_contain_text(MARKUP)
    assert page.locator("main img, article a").count() == 0
    page.get_by_role("link", name="History").click()
    expect(page.locator(".removed")).to_contain_text("# Theirs")
    is_sound(page)
    page.goto(f"{path}/history?revision=2")
    press(page, "Restore it")
    expect(page.locator("article")).to_have_text("Theirs")
    with page.expect_download() as download:
        page.get_by_role("link", name="DOCX").click()
    assert download.value.suggested_filename.endswith(".docx")


@pytest.mark.thorough
def test_a_person_imports_a_spreadsheet_and_types_in_its_cells(page, user):
    page.goto("/workpieces")
    saved = {"name": "Costs.csv", "mimeType": "text/csv", "buffer": b'a;"two\nlines"\n007;1,5\n'}
    page.get_by_label("File to import").set_input_files(saved)
    press(page, "Import")
    page.get_by_role("link", name="Edit").click()
    for at, text in {"A3": "'12", "B3": "12", "C3": "=B2+B3", "D3": "2030-01-31", "A1": ""}.items():
        page.get_by_label(at, exact=True).fill(text)
    is_sound(page)
    press(page, "Save")
    expect(page.get_by_role("cell", name="=B2+B3", exact=True)).to_have_text("=B2+B3")
    [sheet] = user.get(f"/workpieces/{user.get('/workpieces')['results'][0]['id']}")["content"]
    assert sheet["rows"] == [
        [None, "two\nlines"],
        ["007", 1.5],
        ["12", 12, {"formula": "=B2+B3"}, {"date": "2030-01-31"}],
    ]


@pytest.mark.thorough
def test_slides_and_pdfs_are_shown_and_other_organizations_are_not(page, user, stranger):
    page.goto(user.post("/workpieces", kind="presentation", title="Talk", content="# One\nhi\n---\n- two")["url"])
    expect(page.locator(".slide")).to_have_count(2)
    with page.expect_response("**/export*") as shown:
        page.goto(user.post("/workpieces", kind="pdf", title="Letter", content="Dear")["url"])
    assert shown.value.headers["content-type"] == "application/pdf"
    assert page.goto(stranger.post("/workpieces", kind="pdf", title="Theirs")["url"]).status == 404


@pytest.mark.thorough
def test_a_person_adds_finds_edits_and_forgets_a_memory(page, user):
    page.goto("/memories")
    page.get_by_label("New memory").fill(f"Deploy on Fridays {MARKUP}")
    page.get_by_label("Who it is for").select_option("organization")
    press(page, "Remember")
    expect(page.get_by_label("Memory", exact=True)).to_have_value(f"Deploy on Fridays {MARKUP}")
    is_sound(page)
    page.goto("/memories?q=friday")
    page.get_by_label("Memory", exact=True).fill("Never on Fridays")
    press(page, "Save")
    expect(page.get_by_role("button", name="Saved")).to_be_visible()
    [memory] = user.get("/memories")["results"]
    assert memory["text"] == "Never on Fridays"
    page.goto(f"/memories#{memory['id']}")
    page.wait_for_url(f"**/memories/{memory['id']}")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Forget")
    expect(page.get_by_label("Memory", exact=True)).to_have_count(0)
    assert user.get("/memories")["results"] == []
