import json
import shutil

import pytest

from tests.storage.looking import save, warnings
from tests.tools import gate, kill_keeper, owner_of, query, workspace
from useagent.journeys.stack import until

ODD_FILES = """
    mkdir -p 'a folder/empty' sealed; echo text > 'a folder/ü\nx'; echo kept > ~/state; echo in > sealed/file
    ln -s /etc/shadow outward; ln -s ../.. upward; ln 'a folder/ü\nx' twin; mkfifo pipe; truncate -s 1G sparse
    echo hidden > unreadable; chmod 0 unreadable; chmod 500 sealed
    head -c 20000000 /dev/urandom > large; chmod +x large
"""
LISTING = "find . ~ -mindepth 1 -printf '%p %y %m %n %l %T@\\n' | sort; wc -c < sparse; cksum large twin ~/state"


def test_a_paused_thread_leaves_the_disk_and_comes_back_exactly(stack, user):
    first = user.run(ODD_FILES + LISTING)
    folder = workspace(stack, first).parent
    paused = save(user, first, "pause")
    assert (paused["status"], paused["pause"]) == ("saved", True)
    assert 20_000_000 < paused["size"] < 21_000_000
    until(lambda: not folder.exists())
    assert save(user, first, "pause") == paused
    again = user.reply(first, LISTING)
    assert (again["status"], again["result"], warnings(user, again)) == ("completed", first["result"], [])


def test_a_fork_has_the_files_and_settings_and_then_its_own_life(user, stranger):
    first = user.run("echo one > file", limits={"timeout_seconds": 77})
    path = f"/checkpoints/{save(user, first)['id']}/fork"
    asked = {"json": {"prompt": "echo two >> file; cat file"}, "headers": {"Idempotency-Key": "fork"}}
    assert stranger.http.post(path, **asked).status_code == 404
    borrowed = {"prompt": "ls", "engine": "shell", "checkpoint": path.split("/")[2]}
    assert stranger.http.post("/runs", json=borrowed).status_code == 400
    fork = user.http.post(path, **asked).json()
    assert user.http.post(path, **asked).json()["id"] == fork["id"]
    assert fork["thread_id"] != first["thread_id"]
    assert (user.wait(fork)["result"], warnings(user, fork)) == ("one\ntwo\n", [])
    assert user.reply(first, "cat file")["result"] == "one\n"
    listed = user.get("/checkpoints", thread_id=fork["thread_id"])["results"]
    assert [each["thread_id"] for each in listed] == [fork["thread_id"]]


def test_a_fork_masks_the_secrets_that_its_files_may_hold(user):
    user.put("/secrets/TOKEN", value="very-private-value")
    first = user.run('echo "<$TOKEN>" > file', secrets=["TOKEN"])
    fork = user.post(f"/checkpoints/{save(user, first)['id']}/fork", prompt="cat file", secrets=[])
    assert user.http.delete(f"/threads/{first['thread_id']}").status_code == 204
    for shown in (user.wait(fork)["result"], user.reply(fork, "cat file")["result"]):
        assert shown.startswith("<")
        assert "very-private-value" not in shown


@pytest.mark.parametrize(("checkpointed", "files", "lost"), [(True, "early\n", 1), (False, "", 2)])
def test_a_lost_disk_costs_the_work_since_the_checkpoint_and_the_thread_says_so(stack, user, checkpointed, files, lost):
    first = user.run("touch early")
    saved = save(user, first)["id"] if checkpointed else None
    user.reply(first, "touch late")
    kill_keeper(stack, first)
    shutil.rmtree(workspace(stack, first).parent)
    after = user.reply(first, "ls")
    [warning] = warnings(user, after)
    assert (after["result"] or "") == files
    assert (warning["code"], warning["checkpoint_id"], warning["runs_lost"]) == ("workspace_lost", saved, lost)


def test_a_lost_disk_never_replaces_a_good_checkpoint(stack, user):
    first = user.run("touch early")
    save(user, first)
    user.reply(first, "touch late")
    shutil.rmtree(workspace(stack, first).parent)
    assert "no longer on its disk" in save(user, first, "pause")["failure"]
    assert user.reply(first, "ls")["result"] == "early\n"


def test_a_busy_thread_is_not_checkpointed(stack, user):
    run = user.submit(gate("go"))
    assert user.http.post(f"/threads/{run['thread_id']}/pause").json()["code"] == "thread_busy"
    user.post(f"/runs/{run['id']}/cancel")


@pytest.mark.journey
@pytest.mark.parametrize("point", ["checkpoint.after_part", "checkpoint.before_commit"])
def test_a_checkpoint_goes_on_through_a_backend_crash(stack, user, point):
    first = user.run("head -c 9000000 /dev/urandom > large; cksum large")
    armed = stack.arm(point)
    assert save(user, first, "pause")["status"] == "saved"
    assert not armed.exists()
    assert user.reply(first, "cksum large")["result"] == first["result"]


def test_a_damaged_checkpoint_fails_the_run_by_name_until_it_is_mended(stack, user):
    first = user.run("seq 50000 > file")
    saved = save(user, first, "pause")
    named = "SELECT sha256 FROM storage_part JOIN artifacts_blob b ON b.id = blob_id WHERE checkpoint_id = %s"
    [part] = stack.home.glob(f"files/blobs/*/*/{query(stack, named, saved['id'])[0][0]}")
    whole = part.read_bytes()
    for damaged in (whole[:-9] + bytes(9), whole[: len(whole) // 2], whole[:-2]):
        part.write_bytes(damaged)
        assert user.reply(first, "touch ran")["failure"]["code"] == "setup_failed"
    assert save(user, first)["status"] == "failed"
    part.write_bytes(whole)
    mended = user.reply(first, "ls; tail -n 1 file")
    assert (mended["result"], warnings(user, mended)) == ("file\n50000\n", [])


def test_a_workspace_too_large_to_save_is_kept(make_stack):
    user = owner_of(make_stack(USEAGENT_MAX_CHECKPOINT="1 MB"))
    first = user.run("head -c 20000000 /dev/urandom > large")
    assert "USEAGENT_MAX_CHECKPOINT" in save(user, first, "pause")["failure"]
    assert user.reply(first, "wc -c < large")["result"] == "20000000\n"


def test_the_command_line_pauses_forks_and_deletes(stack, user):
    first, as_user = user.run("echo one > file"), {"USEAGENT_URL": user.url, "USEAGENT_API_KEY": user.key}
    assert stack.cli("thread", "pause", first["url"], **as_user).stdout.startswith("Paused: ")
    fork = json.loads(stack.cli("thread", "fork", first["thread_id"], "cat file", "--json", **as_user).stdout)
    assert stack.cli("thread", "delete", first["id"], stdin="n\n", **as_user).returncode == 1
    assert stack.cli("thread", "delete", first["id"], "--yes", **as_user).stdout == "Deleted.\n"
    assert user.wait(fork)["result"] == "one\n"
