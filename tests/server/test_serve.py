import os
import re
import signal
import socket

import httpx
import psutil
import pytest

from tests import environment
from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.stack import Stack, free_port, is_alive, until


def refusal(home, **settings):
    done = Stack(home, **settings).cli("serve")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.journey
def test_first_boot_gives_a_login_link_and_ctrl_c_leaves_runs_alive(make_stack):
    stack = make_stack()
    [link] = re.findall(r"http\S+/login/\S+", stack.log.read_text())
    assert "sessionid" in httpx.get(link, timeout=60).cookies
    assert (stack.home / "credentials.json").stat().st_mode & 0o777 == 0o600
    user = owner_of(stack)
    run = user.submit(f"echo begun; {gate('go')}")
    user.wait_for_output(run, "begun")
    folder, family = workspace(stack, run), psutil.Process(stack.process.pid).children(recursive=True)
    stack.stop()
    assert stack.process.returncode == 0
    assert "useagent stop" in stack.log.read_text()
    until(lambda: not any(map(is_alive, family)))
    stack.start()
    (folder / "go").touch()
    assert user.wait(run)["status"] == "completed"
    assert stack.log.read_text().count("/login/") == 1
    assert "sessionid" in httpx.get(stack.cli("login-link").stdout.strip(), timeout=60).cookies
    assert stack.cli("stop").stdout == "Sandboxes ended: 1.\n"


def test_killed_children_come_back(stack, user):
    until(lambda: stack.children("cluster"))
    for child in (*stack.children("web"), *stack.children("cluster")):
        os.kill(child.pid, signal.SIGKILL)
    user.get("/me")
    assert user.event(user.run("true"), "run.sealed")["complete"]


def test_a_free_port_is_given_out_once(monkeypatch):
    monkeypatch.setattr("useagent.journeys.stack.PORTS", range(taken := free_port(), taken + 1))
    with pytest.raises(OSError, match="No port"):
        free_port()
    socket.create_server(("127.0.0.1", taken)).close()


def test_a_port_in_use_is_one_line_with_the_fix(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "set USEAGENT_PORT" in refusal(tmp_path, USEAGENT_PORT=taken.getsockname()[1])


def test_a_setting_that_cannot_be_read_is_one_line_with_its_name(tmp_path):
    assert "USEAGENT_MAX_COST_USD must be a plain number" in refusal(tmp_path, USEAGENT_MAX_COST_USD="1,000")


def test_an_unreachable_database_is_one_line_with_the_fix(tmp_path):
    assert "correct DATABASE_URL" in refusal(tmp_path, DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/none")


def test_a_second_backend_is_refused_where_one_is_required(stack, tmp_path):
    # Another test may just have cut the connection that holds the first one's lock.
    held = "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database WHERE datname = current_database()"
    until(lambda: query(stack, f"{held} AND locktype = 'advisory' AND mode = 'ShareLock'"))
    assert "Another backend" in refusal(tmp_path, DATABASE_URL=stack.database_url, REQUIRE_SINGLE_BACKEND="True")


def test_a_schema_for_newer_code_is_refused(new_database, tmp_path):
    stack = Stack(tmp_path, DATABASE_URL=new_database())
    query(
        stack,
        "INSERT INTO core_installation (id, oldest_code, epoch, key_marks) VALUES (1, 999, gen_random_uuid(), '{}')",
    )
    assert "needs code level 999" in refusal(tmp_path, DATABASE_URL=stack.database_url)


def test_a_schema_that_lacks_a_column_is_refused(new_database, tmp_path):
    stack = Stack(tmp_path, DATABASE_URL=new_database())
    query(stack, "ALTER TABLE accounts_apikey DROP COLUMN prefix")
    assert "no column accounts_apikey.prefix" in refusal(tmp_path, DATABASE_URL=stack.database_url)


def test_a_migration_below_the_applied_tail_is_refused(new_database, tmp_path):
    stack = Stack(tmp_path, DATABASE_URL=new_database())
    query(stack, "UPDATE django_migrations SET name = '0002_later' WHERE app = 'sandboxes'")
    assert "sandboxes.0001_initial sorts below 0002_later" in refusal(tmp_path, DATABASE_URL=stack.database_url)


def test_with_bubblewrap_blocked_runs_are_refused_with_the_fix(make_stack):
    programs = environment.new_folder("blocked")
    (programs / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    (programs / "bwrap").chmod(0o755)
    stack = make_stack(PATH=f"{programs}:{os.environ['PATH']}")
    answer = owner_of(stack).http.post("/runs", json={"prompt": "true", "engine": "shell"}).json()
    assert answer["code"] == "sandbox_unavailable"
    assert "sysctl" in answer["detail"]
    assert answer["detail"] in stack.log.read_text()
