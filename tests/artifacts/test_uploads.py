import hashlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.artifacts import blobs
from apps.artifacts.media import file_name
from apps.artifacts.models import Upload
from tests.tools import gate, workspace


def upload(user, name, content):
    response = user.http.post("/uploads", files={"file": (name, content)})
    assert response.status_code == 201, response.text
    return response.json()


def test_uploads_are_in_the_workspace_before_the_turn_and_only_that_turn(user):
    sent = [upload(user, "a b.txt", b"one\n"), upload(user, "a b.txt", b"two\n"), upload(user, "-empty", b"")]
    run = user.run("git init -q; git status -s; cd uploads; cat a* ./-empty; rm a*", uploads=[s["id"] for s in sent])
    assert sorted(run["result"].split()) == ["one", "two"]
    assert user.reply(run, "ls uploads")["result"] == "-empty\n"


@pytest.mark.parametrize("claimed", ["application/x-www-form-urlencoded", "application/json", "image/png"])
def test_a_bare_body_is_a_file_whatever_its_type_claims(user, claimed):
    content = bytes(range(256)) * 8000
    made = user.http.post("/uploads?name=C:\\x\\é.bin", content=content, headers={"Content-Type": claimed}).json()
    assert (made["name"], made["sha256"]) == ("é.bin", hashlib.sha256(content).hexdigest())
    assert user.http.get(made["url"]).content == content


def test_a_file_needs_a_name_and_a_form_needs_one_file(user):
    assert user.http.post("/uploads", content=b"x").json()["errors"][0]["field"] == "name"
    assert user.http.post("/uploads", files={"other": ("a", b"x")}).json()["errors"][0]["field"] == "file"


def test_an_upload_can_be_listed_renamed_and_deleted_only_in_its_organization(user, stranger):
    made = upload(user, "a.txt", b"x")
    address = f"/uploads/{made['id']}"
    assert [stranger.http.get(url).status_code for url in (address, made["url"])] == [404, 404]
    refused = stranger.http.post("/runs", json={"prompt": "true", "engine": "shell", "uploads": [made["id"]]})
    assert made["id"] in refused.json()["detail"]
    assert user.http.patch(address, json={"name": "../b.txt"}).json()["name"] == "b.txt"
    assert [each["name"] for each in user.get("/uploads")["results"]] == ["b.txt"]
    assert user.http.delete(address).status_code == 204
    assert user.get("/uploads")["results"] == []


def test_a_run_whose_upload_was_deleted_while_it_waited_fails_by_name(stack, user):
    made, first = upload(user, "a.txt", b"x"), user.submit(gate("go"))
    second = user.submit("true", thread_id=first["thread_id"], uploads=[made["id"]])
    user.http.delete(f"/uploads/{made['id']}")
    user.event(first, "tool.started")
    (workspace(stack, first) / "go").touch()
    assert "was deleted" in user.wait(second)["failure"]["message"]


@given(st.text(max_size=400))
def test_any_name_becomes_one_harmless_part_of_a_path(given_name):
    name = file_name(given_name)
    assert name.strip(".") and len(name.encode()) <= 255
    assert not set(name) & set("/\\\0\r\n")


def test_a_stored_file_that_is_short_or_gone_is_named_before_the_download_starts(api):
    sent = api.post("/api/v1/uploads?name=a", b"soon to be damaged", content_type="application/octet-stream").json()
    stored = Path(blobs.storage().path(Upload.objects.get(id=sent["id"]).blob.storage_name))
    stored.write_bytes(b"soon")
    assert api.get(f"/api/v1/uploads/{sent['id']}/content").json()["code"] == "damaged"
    stored.unlink()
    assert api.get(f"/api/v1/uploads/{sent['id']}/content").status_code == 404
