import bz2
import gzip
import json
import lzma
import os
import tarfile

import pytest
from django.apps import apps

from apps.core.ids import new_id
from apps.core.models import OutboxRow
from apps.releases.models import Release
from apps.storage import archive
from tests import environment
from tests.storage.looking import restore, save, warnings
from tests.tools import gate, owner_of, query, workspace
from useagent.config import SetupError
from useagent.journeys.stack import Stack, until

#: What a restore, or the boot after it, is meant to change.
CHANGED = {"core_installation", "core_process", "core_outboxrow", "sandboxes_replica", "sandboxes_sandbox"}
CHANGED |= {"sandboxes_workspace", "releases_release"}


def rows(stack, but):
    """Every row of every table, but those that mention one of these ids."""
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)} - CHANGED
    found = query(stack, " UNION ALL ".join(f"SELECT '{table} ' || row::text FROM {table} row" for table in tables))
    return sorted(row for (row,) in found if not any(each in row for each in but))


def insert(stack, row):
    table = row._meta.db_table
    values = json.dumps({field.name: getattr(row, field.name) for field in row._meta.fields}, default=str)
    query(stack, f"INSERT INTO {table} SELECT * FROM json_populate_record(NULL::{table}, %s)", values)


@pytest.fixture(scope="module")
def original(new_database, tmp_path_factory):
    """A server with finished, paused, running and queued work, and a backup that was taken while it ran."""
    with Stack(environment.new_folder("backed up"), DATABASE_URL=new_database()) as stack:
        user = owner_of(stack)
        stack.upload = user.http.post("/uploads", files={"file": ("notes.txt", b"uploaded")}).json()
        stack.schedule = user.post(
            "/schedules", name="yearly", cron="0 0 29 2 *", run={"prompt": "ls", "engine": "shell"}
        )
        user.put("/tools/bill")
        stack.task = user.post("/tools/bill/tasks", input={})
        stack.paused = user.run("echo kept > file; echo said")
        save(user, stack.paused, "pause")
        stack.busy = user.submit(f"echo ran >> marks; echo begun; {gate('go')}; cat marks")
        stack.queued = user.submit("echo queued", thread_id=stack.busy["thread_id"])
        user.wait_for_output(stack.busy, "begun")
        user.event(stack.paused, "run.sealed")
        until(lambda: not query(stack, "SELECT 1 FROM sandboxes_workspace WHERE discarded"))
        insert(stack, OutboxRow(kind="post", organization_id=new_id(), payload={}))
        for state in ("active", "on trial", "rolled back"):
            insert(stack, Release(state=state))
        stack.file = tmp_path_factory.mktemp("backup") / "a backup.tar"
        done = stack.cli("backup", str(stack.file))
        assert done.returncode == 0, done.stderr
        yield stack


@pytest.mark.journey
def test_a_restore_elsewhere_has_everything_and_repeats_nothing(original, make_stack):
    home, before = environment.new_folder("restored"), owner_of(original)
    done = restore(original.file, home)
    assert done.returncode == 0, done.stderr
    stack = make_stack(home, DATABASE_URL="")
    user, unsettled = owner_of(stack), [original.busy["thread_id"], original.busy["id"], original.queued["id"]]
    unsettled += [original.schedule["id"], original.task["id"]]
    assert user.key == before.key
    assert rows(stack, unsettled) == rows(original, unsettled)
    held = user.get(f"/schedules/{original.schedule['id']}")
    assert not held["enabled"]
    assert "restored" in held["pause_reason"]
    assert user.http.get(f"/uploads/{original.upload['id']}/content").content == b"uploaded"
    assert [user.wait(run)["failure"]["code"] for run in (original.busy, original.queued)] == ["restored"] * 2
    assert user.get(f"/tasks/{original.task['id']}")["failure"]["code"] == "restored"
    assert user.output(original.busy) == "begun\n"
    assert query(stack, "SELECT dead FROM core_outboxrow WHERE kind = 'post'") == [(True,)]
    assert not query(stack, "SELECT 1 FROM sandboxes_sandbox WHERE state != 'ended'")
    assert query(stack, "SELECT state FROM releases_release ORDER BY 1") == [
        (state,) for state in ("refused", "replaced", "rolled back")
    ]
    assert not (home / "workspaces").exists()

    thread = original.paused["thread_id"]
    stale = user.http.get(
        f"/threads/{thread}/stream", params={"after": 1, "epoch": before.get(f"/threads/{thread}")["epoch"]}
    )
    assert stale.json()["code"] == "bad_cursor"
    resumed = user.reply(original.paused, "cat file")
    assert (resumed["result"], warnings(user, resumed)) == ("kept\n", [])
    assert warnings(user, user.reply(original.busy, "ls"))[0]["code"] == "workspace_lost"
    (workspace(original, original.busy) / "go").touch()
    assert before.wait(original.busy)["result"] == "begun\nran\n"

    stack.stop()
    [rotten] = (path for path in home.glob("files/blobs/*/*/*") if path.read_bytes() == b"uploaded")
    rotten.write_bytes(b"unloaded")
    again = stack.cli("backup", str(home))
    assert ("the keys and 1 files" in again.stdout, rotten.name in again.stderr) == (True, True)
    assert archive.verify(*home.glob("*.tar"))["home"]["keys/secret_key"] == (home / "keys/secret_key").read_text()


@pytest.mark.journey
def test_a_backup_is_private_and_never_replaces_a_file(original):
    assert original.file.stat().st_mode & 0o077 == 0
    assert "exists" in original.cli("backup", str(original.file)).stderr


@pytest.mark.journey
def test_a_backup_to_a_wrong_name_or_of_a_wrong_home_writes_nothing(original, tmp_path):
    assert "No such file or directory" in original.cli("backup", f"{tmp_path}/unmounted/").stderr
    assert "plain tar" in original.cli("backup", f"{tmp_path}/backup.tar.gz").stderr
    elsewhere = {"USEAGENT_HOME": str(tmp_path), "DATABASE_URL": ""}
    assert "nothing to back up" in original.cli("backup", str(tmp_path), **elsewhere).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.journey
def test_a_restore_refuses_what_it_would_harm_and_changes_nothing(original, tmp_path):
    assert "is not empty" in restore(original.file, original.home).stderr
    assert "database is not empty" in restore(original.file, tmp_path, DATABASE_URL=original.database_url).stderr
    assert "not the backup's" in restore(original.file, tmp_path, USEAGENT_ENCRYPTION_KEY="another").stderr
    assert "folder or a pipe" in restore(original.file.parent, tmp_path).stderr
    assert not os.listdir(tmp_path)  # noqa: PTH208


@pytest.mark.journey
def test_a_backup_that_is_not_whole_is_refused(original, tmp_path):
    whole, file = original.file.read_bytes(), tmp_path / "backup"
    with tarfile.open(original.file) as opened:
        members = opened.getmembers()
    damaged = [b"", b"text", json.dumps({}).encode() * 999]
    damaged += [whole[: member.offset] for member in members] + [whole[: each.offset_data + 3] for each in members]
    damaged += [whole[: each.offset_data] + b"\xff" + whole[each.offset_data + 1 :] for each in members]
    key = (original.home / "keys/encryption_key").read_bytes()
    damaged.append(whole.replace(key, key[::-1]))
    for content in damaged:
        file.write_bytes(content)
        with pytest.raises(SetupError, match="not a whole UseAgent backup"):
            archive.verify(file)
    for compress in (gzip.compress, bz2.compress, lzma.compress):
        packed = compress(whole[:9000]) + compress(whole[9000:])  # In pieces, as parallel compressors write.
        file.write_bytes(packed)
        assert archive.verify(file) == archive.verify(original.file)
        file.write_bytes(packed[:-9000] + bytes(99) + packed[-8901:])
        with pytest.raises(SetupError, match="not a whole UseAgent backup"):
            archive.verify(file)


@pytest.mark.journey
def test_no_server_boots_on_half_a_restore(new_database):
    stack = Stack(environment.new_folder("half restored"), DATABASE_URL=new_database())
    query(stack, "CREATE TABLE useagent_restoring ()")
    assert "has not finished" in stack.cli("serve").stderr
