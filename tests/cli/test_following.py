import json
import re
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tools import gate, workspace
from useagent.cli.terminal import literal, plain
from useagent.journeys.stack import until

SHELL = ("--engine", "shell")


def newest(user):
    return until(lambda: user.get("/runs")["results"])[0]


def test_stdout_is_the_answer_and_the_exit_status_is_the_outcome(cli, user):
    assert cli("run", "printf hello", *SHELL).stdout == "hello"
    failed = cli("run", "-", "--thread", newest(user)["url"], stdin="\ufeffecho one\r\ntrue\rexit 7\r\n", exits=1)
    assert failed.stdout == "one\n" and "Run failed (exit_status): The command exited with status 7." in failed.stderr
    assert cli("watch", exits=1).stdout == cli("retry", newest(user)["id"].upper(), exits=1).stdout == "one\n"
    assert len({run["thread_id"] for run in user.get("/runs")["results"]}) == 1


def test_json_is_the_stored_events(cli, user):
    events = [json.loads(line) for line in cli("run", r"printf 'a\033b'", *SHELL, "--json").stdout.splitlines()]
    assert events == user.events(newest(user))[: len(events)] and events[-1]["kind"] == "run.finished"
    later = cli("watch", newest(user)["thread_id"], "--json", "--after", "2").stdout
    assert [json.loads(line) for line in later.splitlines()] == events[2:]


def test_an_agents_tools_and_stderr_stay_off_stdout(cli, user):
    script = "print('noise', file=sys.stderr); tool('ls -l', 'files'); say('The '); say('answer.')"
    done = cli("run", script, "--engine", user.add_puppet())
    assert done.stdout == "The answer." and "> ls -l\nfiles\n" in done.stderr
    assert cli("logs").stdout == "noise\n"


def test_options_become_the_request(cli, user, tmp_path):
    (tmp_path / "a b.txt").write_text("uploaded ")
    user.put("/secrets/TOKEN", value="a-secret-value")
    options = ["--upload", str(tmp_path / "a b.txt"), "--secret", "TOKEN", "--metadata", "team=web", "--timeout", "90"]
    command = ("run", 'cat uploads/*; echo "${#TOKEN}"', *SHELL, *options, "--set", 'domain="lab"', "--key", "once")
    assert cli(*command).stdout == "uploaded 14\n"
    assert cli(*command, "--detach").stdout.strip() == newest(user)["id"]
    assert [run["metadata"] for run in user.get("/runs")["results"]] == [{"team": "web"}]
    assert "limits.max_cost_usd" in cli("run", "true", *SHELL, "--max-cost", "1e9", exits=1).stderr


def test_a_local_repository_is_sent_as_it_stands(cli, tmp_path):
    (tmp_path / "a.txt").write_text("committed\n")
    git = "git init -q && git add . && git -c user.name=t -c user.email=t@localhost commit -qm first"
    subprocess.run(git, shell=True, cwd=tmp_path, check=True)
    assert cli("run", "cat a.txt", *SHELL, "--repo", str(tmp_path), "--verify", "test -e a.txt").stdout == "committed\n"


def test_following_rides_out_a_killed_backend(terminal, user, stack):
    shown = terminal("run", f"seq -f 'n%g' 1 5; {gate('go')}; seq -f 'n%g' 6 20", *SHELL)
    shown.wait_for("n5")
    folder = workspace(stack, newest(user))
    stack.kill()
    shown.wait_for("not answering")
    (folder / "go").touch()
    stack.start()
    assert re.findall(r"n(\d+)\r", shown.wait_for("Run completed.")) == [str(n) for n in range(1, 21)]
    assert shown.process.wait(60) == 0


def test_ctrl_c_leaves_the_run_going_and_cancel_stops_it(terminal, cli, user):
    shown = terminal("run", "echo began; sleep 600", *SHELL)
    shown.wait_for("began")
    shown.process.send_signal(signal.SIGINT)
    shown.wait_for(f"useagent cancel {newest(user)['id']}")
    assert (shown.process.wait(60), newest(user)["status"]) == (130, "running")
    assert "is cancelled" in cli("cancel", newest(user)["id"]).stdout
    assert newest(user)["status"] == "cancelled"


def test_approvals_are_answered_inline_or_elsewhere(terminal, cli, user):
    script = r"say(str([ask('first\x1b[2K\rhidden'), ask('second'), ask('third')]))"
    shown = terminal("run", script, "--engine", user.add_puppet(), "--approvals", "ask")
    assert r"first\x1b[2K\rhidden" in shown.wait_for("Allow it?")
    shown.type("maybe\n")
    shown.wait_for("Allow it?", 2)
    shown.type(" Y \n")
    shown.wait_for("Allow it?", 3)
    shown.type("no\n")
    shown.wait_for("Allow it?", 4)
    assert "third" in cli("status").stdout and "waiting on approval" in cli("status").stdout
    [waiting] = json.loads(cli("approve", "--json").stdout)
    assert cli("approve", waiting["id"]).stdout == "Allowed: third\n"
    shown.wait_for("[True, False, True]")
    assert "already decided" in cli("approve", waiting["id"], "--deny", exits=1).stderr


def test_an_agent_cannot_drive_the_terminal(terminal, cli, user):
    evil = r"'\x1b]0;title\x07\x1b[2J\x9b1A\x1bP+q\x1b\\\x08'"
    script = f"# \x1b]0;x\x07\nprint({evil}, file=sys.stderr); tool({evil}, {evil}); [say(c) for c in {evil}]; 1/0"
    shown = terminal("run", script, "--engine", user.add_puppet()).wait_for("Run failed")
    our_colours = re.compile(r"\x1b\[(0|2|36)m")
    for text in (our_colours.sub("", shown), *(cli(name).output for name in ("ls", "logs", "status"))):
        assert not re.search("[\x07\x08\x1b\x9b]", text)


@given(st.lists(st.text(st.one_of(st.sampled_from("\x1b[];0m\x07\x9b\r\n\u202e"), st.characters()), max_size=8)))
def test_no_split_of_any_text_lets_a_control_character_through(chunks):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", "".join(map(plain, chunks)))
    assert literal("".join(chunks)).isprintable()


def test_client_commands_and_the_sdk_load_nothing_heavy():
    script = """
import sys
from useagent import Client, AsyncClient, TerminalToolError, WorkerStallError
from useagent.cli import main
for name in "run watch ls cancel status logs retry approve login keys".split():
    main.get_command(None, name)
print(sys.modules.keys() & {"django", "httpx", "aiohttp", "asyncio", "rich"})
from useagent import Worker, tool
print("django" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\nFalse\n"


@pytest.mark.journey
def test_the_demo_survives_its_own_crash(stack):
    done = stack.cli("demo")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [f"step {n} of 12" for n in range(1, 13)] and "SIGKILL" in done.stderr
