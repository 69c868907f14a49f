import hashlib

import httpx

from tests.gateway import answers, call, errors
from tests.tools import gate, owner_of, workspace


def publish(path, **more):
    return call("publish_artifact", path=path, **more)


def test_a_published_file_is_listed_shown_and_downloaded_only_in_its_organization(user, stranger):
    run = user.run(f"mkdir d; seq 1000 > 'd/é 1.txt'; {publish('d/é 1.txt', title='Numbers')}")
    content = "".join(f"{n}\n" for n in range(1, 1001)).encode()
    [listed] = user.get(f"/runs/{run['id']}/artifacts")["results"]
    assert (listed["name"], listed["sha256"]) == ("é 1.txt", hashlib.sha256(content).hexdigest())
    assert answers(run)[0]["url"] == listed["url"]
    assert user.event(run, "artifact.published")["preview"] == "text"
    assert user.http.get(listed["url"]).content == content
    assert httpx.get(listed["url"], trust_env=False).status_code == 401
    assert [stranger.http.get(url).status_code for url in (listed["url"], f"/runs/{run['id']}/artifacts")] == [404, 404]
    assert "not_found" in errors(stranger, call("fetch_artifact", artifact_id=listed["id"], path="x"))[0]
    assert user.http.delete(f"/artifacts/{listed['id']}").status_code == 204
    assert user.get("/artifacts")["results"] == []


def test_publishing_again_makes_a_new_artifact_only_if_the_file_changed(user):
    run = user.run(f"echo 1 > f; {publish('f')}; {publish('f')}; echo 2 > f; {publish('f')}")
    first, again, changed = (each["artifact_id"] for each in answers(run))
    assert first == again != changed
    assert len(user.events(run, "artifact.published")) == 2


def test_no_path_or_symlink_names_a_file_of_the_host(user, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("of the host")
    tried = ["link", str(outside), f"../../../..{outside}", "../notes"]
    said = errors(user, f"ln -s {outside} link", *map(publish, tried))
    assert [line.endswith("does not exist.") for line in said] == [True] * 4
    assert user.get("/artifacts")["results"] == []


def test_what_is_no_file_is_a_tool_error_that_names_the_cause(user):
    bad = [publish("pipe"), publish("."), publish("/dev/zero"), publish("a\0b"), call("publish_artifact")]
    causes = ["not a regular file", "is a folder", "not a regular file", "file_error", "'path' is a required"]
    said = errors(user, "mkfifo pipe", *bad)
    assert [cause for cause, line in zip(causes, said, strict=True) if cause not in line] == []


def test_limits_on_size_number_and_storage_are_named(make_stack):
    limits = {"USEAGENT_MAX_UPLOAD_BYTES": 1000, "USEAGENT_MAX_ARTIFACTS": 1, "USEAGENT_MAX_STORED_BYTES": 1500}
    user = owner_of(make_stack(**limits))
    said = errors(user, *(f"head -c {size} /dev/zero > f; {publish('f')}" for size in (1001, 1000, 10, 999)))
    assert [line.split(":")[0] for line in said] == ["too_large", '{"url"', "too_many", "storage_full"]
    assert user.http.post("/uploads?name=a", content=bytes(1001)).status_code == 413


def test_a_crash_in_the_middle_of_publishing_gives_one_whole_artifact(stack, user):
    run = user.submit(f"head -c 3000000 /dev/urandom > f; {gate('go')}; {publish('f')}")
    user.event(run, "tool.started")
    armed = stack.arm("blob.before_write")
    (workspace(stack, run) / "go").touch()
    [made] = answers(user.wait(run))
    assert not armed.exists()
    assert user.http.get(made["url"]).content == (workspace(stack, run) / "f").read_bytes()
    assert len(user.events(run, "artifact.published")) == 1


def test_a_secret_in_a_published_text_file_is_masked_and_all_else_is_kept(user):
    user.put("/secrets/TOKEN", value="hunter2-is-a-secret")
    across_chunks = r"""{ head -c 65530 /dev/zero | tr '\0' x; printf '%s\377' "$TOKEN"; } > f"""
    [made] = answers(user.run(f"{across_chunks}; {publish('f')}", secrets=["TOKEN"]))
    assert user.http.get(made["url"]).content == b"x" * 65530 + b"[masked]\xff"
