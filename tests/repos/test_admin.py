import pytest

from apps.accounts.encryption import decrypt
from apps.repos.models import Environment, GitCredential


@pytest.fixture
def browser(client, owner):
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    return client


def test_an_environment_with_empty_boxes_is_saved_once(browser, owner):
    form = {"organization": owner.organization_id, "name": "Python", "setup": "true", "variables": "", "secrets": ""}
    assert browser.post("/admin/repos/environment/add/", form).status_code == 302
    assert list(Environment.objects.values_list("name", "variables", "secrets", "folders")) == [("python", {}, [], [])]
    assert "already exists" in browser.post("/admin/repos/environment/add/", form).text
    assert "Give an object" in browser.post("/admin/repos/environment/add/", form | {"variables": '["A"]'}).text


def test_a_stored_token_is_not_shown_or_sent_to_another_host(browser, owner):
    form = {"organization": owner.organization_id, "host": "GitHub.com", "username": "bot"}
    assert browser.post("/admin/repos/gitcredential/add/", form | {"token": "the-token"}).status_code == 302
    page = f"/admin/repos/gitcredential/{GitCredential.objects.get().id}/change/"
    assert "the-token" not in browser.get(page).text
    assert "Give the token" in browser.post(page, form | {"host": "example.com"}).text
    assert browser.post(page, form | {"host": "github.com", "username": "other"}).status_code == 302
    stored = GitCredential.objects.get()
    assert (stored.host, stored.username, decrypt(stored.encrypted_token)) == ("github.com", "other", "the-token")
