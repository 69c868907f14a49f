from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.apps import apps

from tests.factories import MemberFactory
from tests.storage.looking import age, save, wake, warnings
from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.stack import until


@pytest.mark.journey
def test_retention_loses_no_work_and_the_floor_holds_new_runs_by_name(make_stack):
    stack = make_stack()
    user = owner_of(stack)
    clean, changed = user.run("echo clean > file"), user.run("echo old > file")
    kept = save(user, clean)
    save(user, changed)
    user.reply(changed, "echo changed > file")
    active = user.submit(f"echo active > file; echo begun; {gate('go')}; cat file")
    user.wait_for_output(active, "begun")
    folders = [workspace(stack, run) for run in (clean, changed, active)]
    for run in (clean, changed, active):
        age(stack, run, "400 days")
    wake(stack, "retention")
    until(lambda: [folder.exists() for folder in folders] == [False, False, True])
    assert user.get(f"/checkpoints/{kept['id']}")["pause"]
    for run, text in ((clean, "clean\n"), (changed, "changed\n")):
        resumed = user.reply(run, "cat file")
        assert (resumed["result"], warnings(user, resumed)) == (text, [])

    stack.env["USEAGENT_MIN_FREE"] = "900 PB"
    stack.restart()
    until(lambda: not query(stack, "SELECT 1 FROM events_thread WHERE sandbox_id IS NOT NULL"))
    held = [user.submit("echo new"), user.submit("cat file", thread_id=clean["thread_id"]), user.submit("echo never")]
    until(lambda: all(user.get(f"/runs/{run['id']}")["waiting_on"] == "disk" for run in held))
    assert user.post(f"/runs/{held.pop()['id']}/cancel")["status"] == "cancelled"
    assert user.get(f"/threads/{changed['thread_id']}")["runs"][-1]["result"] == "changed\n"
    (folders[2] / "go").touch()
    assert user.wait(active)["result"] == "begun\nactive\n"

    del stack.env["USEAGENT_MIN_FREE"]
    stack.restart()
    assert [user.wait(run)["result"] for run in held] == ["new\n", "clean\n"]


def test_an_idle_workspace_is_checkpointed_and_stays(stack, user):
    run = user.run("touch file")
    age(stack, run, "16 minutes")
    wake(stack, "retention")
    [saved] = until(lambda: user.get("/checkpoints", status="saved")["results"])
    assert (saved["thread_id"], saved["pause"]) == (run["thread_id"], False)
    assert (workspace(stack, run) / "file").exists()


def test_history_is_deleted_only_in_an_organization_that_asks(stack, user, stranger):
    old, recent, foreign = user.run("true"), user.run("true"), stranger.run("true")
    user.put("/tools/bill")
    keyed = user.http.post("/tools/bill/tasks", json={"input": {}}, headers={"Idempotency-Key": "once"}).json()
    plain = user.post("/tools/bill/tasks", input={})
    for task in (keyed, plain):
        user.post(f"/tasks/{task['id']}/cancel")
        query(stack, "UPDATE tools_task SET finished_at = now() - interval '31 days' WHERE id = %s", task["id"])
    age(stack, old, "31 days")
    age(stack, foreign, "31 days")
    assert user.http.patch("/retention", json={"history_days": 30}).json()["history_days"] == 30
    wake(stack, "retention")
    until(lambda: user.http.get(f"/runs/{old['id']}").status_code == 404)
    until(lambda: [task["id"] for task in user.get("/tasks")["results"]] == [keyed["id"]])
    until(lambda: stranger.get("/checkpoints")["results"])
    assert user.get(f"/runs/{recent['id']}")["status"] == stranger.get(f"/runs/{foreign['id']}")["status"]


def mentions(stack, text):
    tables = [model._meta.db_table for model in apps.get_models()]
    asked = " UNION ".join(f"SELECT '{table}' FROM {table} row WHERE row::text LIKE '%{text}%'" for table in tables)
    return {table for (table,) in query(stack, asked)}


def test_a_deleted_thread_leaves_only_its_key_and_an_audit_entry(stack, user, stranger):
    request = {"prompt": "echo marmalade | tee file", "engine": "shell", "metadata": {"about": "marmalade"}}
    asked = {"json": request, "headers": {"Idempotency-Key": "once"}}
    run = user.wait(user.http.post("/runs", **asked).json())
    fork = user.wait(user.post(f"/checkpoints/{save(user, run)['id']}/fork", prompt="true"))
    user.reply(run, "cat file")
    folder, path = workspace(stack, run), f"/threads/{run['thread_id']}"
    assert stranger.http.delete(path).status_code == 404
    assert user.http.delete(path).status_code == 204
    assert user.http.get(path).status_code == 404
    assert user.http.post("/runs", **asked).status_code == 410
    until(lambda: mentions(stack, run["thread_id"]) == {"accounts_auditentry"} and not mentions(stack, "marmalade"))
    assert mentions(stack, run["id"]) == {"commands_command"}
    assert not folder.exists()
    save(user, fork, "pause")
    assert user.reply(fork, "wc -c < file")["result"] == "10\n"


def test_a_busy_thread_is_not_deleted(api):
    run = api.post("/api/v1/runs", {"prompt": "true", "engine": "shell"}).json()
    assert api.delete(f"/api/v1/threads/{run['thread_id']}").json()["code"] == "thread_busy"


def test_a_member_deletes_only_their_own_threads_and_cannot_change_retention(api, api_for, owner):
    member = api_for(MemberFactory(organization=owner.organization))
    for creator, status in ((api, 403), (member, 204)):
        run = creator.post("/api/v1/runs", {"prompt": "true", "engine": "shell"}).json()
        creator.post(f"/api/v1/runs/{run['id']}/cancel")
        assert member.delete(f"/api/v1/threads/{run['thread_id']}").status_code == status
    assert member.patch("/api/v1/retention", {"history_days": 1}).status_code == 403
    assert member.get("/api/v1/retention").json() == {
        "checkpoint_minutes": 15,
        "workspace_days": 7,
        "history_days": None,
    }


@pytest.mark.parametrize("body", [{"history_days": 0}, {"history_days": 10**9}, {"days": 3}, {"workspace_days": "x"}])
def test_a_bad_retention_setting_is_named(api, body):
    refused = api.patch("/api/v1/retention", body)
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (400, *body)


def test_a_thread_is_deleted_while_its_schedule_fires(stack, user):
    asked = {"cron": "0 0 29 2 *", "same_thread": True, "run": {"prompt": "true", "engine": "shell"}}
    path = f"/schedules/{user.post('/schedules', name='rare', **asked)['id']}"
    old = user.post(f"{path}/run")["thread_id"]
    until(lambda: user.get(f"{path}/history")["results"][0]["run_status"])
    until(lambda: user.log(old)[-1]["kind"] == "run.sealed")  # Sealing would wait for the thread's lock too.

    def waiting():
        blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        return len(query(stack, f"{blocked} AND wait_event != 'advisory'"))

    # The deletion gets the thread's lock first, while the firing has the schedule's and waits for the thread's.
    with ThreadPoolExecutor() as pool, psycopg.connect(stack.database_url) as holder:
        holder.execute("SELECT 1 FROM events_thread WHERE id = %s FOR NO KEY UPDATE", [old])
        deleted = pool.submit(user.http.delete, f"/threads/{old}")
        until(waiting)
        fired = pool.submit(user.http.post, f"{path}/run")
        until(lambda: waiting() > 1)
    assert (deleted.result().status_code, fired.result().status_code) == (204, 201)
    assert fired.result().json()["thread_id"] not in (old, None)
