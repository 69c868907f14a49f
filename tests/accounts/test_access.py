import json
import re
from datetime import timedelta

import httpx
import pytest
from django.test import Client
from django.utils import timezone

from apps.accounts.membership import invite, login_link, remove_member
from apps.accounts.models import ApiKey, Member
from tests.factories import MemberFactory
from useagent.journeys.user import User

RUN = {"prompt": "true", "engine": "shell"}
PASSWORD = "a long enough phrase"


@pytest.mark.parametrize(
    ("role", "codes"), [("viewer", [200, 403, 403]), ("member", [200, 201, 403]), ("owner", [200, 201, 201])]
)
def test_each_role_reads_runs_or_manages(api_for, role, codes):
    api = api_for(MemberFactory(role=role))
    answers = api.get("/api/v1/runs"), api.post("/api/v1/runs", RUN), api.post("/api/v1/invites", {})
    assert [answer.status_code for answer in answers] == codes


def test_a_key_is_stored_only_as_a_digest_and_can_expire(api):
    made = api.post("/api/v1/keys", {"name": "brief", "expires_at": timezone.now() + timedelta(hours=1)}).json()
    assert made["key"] not in str(list(ApiKey.objects.values()))
    headers = {"Authorization": f"Bearer {made['key']}"}
    assert Client().get("/api/v1/me", headers=headers).status_code == 200
    ApiKey.objects.filter(id=made["id"]).update(expires_at=timezone.now())
    assert Client().get("/api/v1/me", headers=headers).status_code == 401


def test_the_last_owner_cannot_leave(api, owner):
    assert api.delete(f"/api/v1/members/{owner.id}").json()["code"] == "last_owner"
    assert api.patch(f"/api/v1/members/{owner.id}", {"role": "viewer"}).json()["code"] == "last_owner"


def test_an_invitation_works_once_and_removal_ends_the_login(actor, client):
    _, link = invite(actor, role="viewer")
    form = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post(link, form).status_code == 302
    assert client.get("/api/v1/me").json()["role"] == "viewer"
    assert Client().post(link, {**form, "username": "second"}).status_code == 410
    remove_member(actor, Member.objects.get(user__username="newcomer"))
    assert client.get("/api/v1/me").status_code == 401


def test_a_login_link_works_once(owner, client):
    link = login_link(owner.user)
    assert client.get(link).status_code == 302
    assert client.get("/api/v1/me").status_code == 200
    assert Client().get(link).status_code == 410


def test_guessing_passwords_locks_the_login(owner, client, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    owner.user.set_password(PASSWORD)
    owner.user.save()
    for _ in range(5):
        client.post("/login", {"username": owner.user.username, "password": "guess"})
    assert client.post("/login", {"username": owner.user.username, "password": PASSWORD}).status_code == 429


def test_removing_a_member_ends_their_keys_and_open_sockets(stack, user):
    thread_id = user.run("true")["thread_id"]
    with httpx.Client() as browser:
        link = user.post("/invites", role="member")["url"]
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get(link).text)[1]
        name = f"leaver-{thread_id}"
        browser.post(
            link, data={"csrfmiddlewaretoken": token, "username": name, "password1": PASSWORD, "password2": PASSWORD}
        )
        made = browser.post(
            f"{stack.url}/api/v1/keys", json={"name": "k"}, headers={"X-CSRFToken": browser.cookies["csrftoken"]}
        )
    leaver = User(stack.url, made.json()["key"])
    with leaver.socket(thread_id) as viewer:
        user.http.delete(f"/members/{leaver.get('/me')['member_id']}")
        assert (
            next(m for m in map(json.loads, iter(viewer.recv, None)) if m["type"] == "error")["code"] == "access_ended"
        )
    assert leaver.http.get("/runs").status_code == 401
