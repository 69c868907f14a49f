from pathlib import Path

import psutil
import pytest

from tests.tools import gate, keeper_pid


def test_cancel_kills_a_detached_grandchild_that_ignores_sigterm(stack, user):
    run = user.submit("""setsid sh -c 'trap "" TERM; echo stubborn; while :; do sleep 1; done' & sleep 600""")
    user.wait_for_output(run, "stubborn")
    inside = psutil.Process(keeper_pid(stack, run)).children(recursive=True)
    assert user.http.post(f"/runs/{run['id']}/cancel").status_code == 202
    ended = user.wait(run)
    assert len(inside) >= 4
    assert not [process for process in inside if process.is_running()]
    assert (ended["status"], ended["result"]) == ("cancelled", "stubborn\n")
    assert user.event(run, "tool.finished")["status"] == "cancelled"
    assert user.http.post(f"/runs/{run['id']}/cancel").status_code == 200
    assert user.reply(run, "echo next")["result"] == "next\n"


def test_a_silent_engine_stalls_with_its_chunk_kept_and_the_reply_works(user):
    started = user.run("import time", engine=user.add_puppet())  # An engine's start counts as silence too.
    run = user.submit("say('one'); time.sleep(600)", thread_id=started["thread_id"], limits={"silence_seconds": 2})
    reply = user.submit("say('two')", thread_id=run["thread_id"], limits={"silence_seconds": 60})
    assert user.wait(run)["failure"]["code"] == "stalled"
    assert user.output(run, "message.delta") == "one"
    assert user.wait(reply)["result"] == "two"


def test_a_long_line_is_handled_and_an_endless_one_fails_with_bounded_memory(stack, user):
    run = user.run("say('x' * 2**21)", engine=user.add_puppet())
    assert run["status"] == "completed"
    assert user.output(run, "message.delta") == "x" * 2**21
    endless = user.reply(run, "[sys.stdout.write('y' * 2**20) for _ in range(200)]")
    assert endless["failure"]["code"] == "output_limit"
    status = Path(f"/proc/{keeper_pid(stack, run)}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) < 120 * 1024


@pytest.mark.parametrize(
    ("prompt", "limits", "code"),
    [
        ("sleep 600", {"timeout_seconds": 0.3}, "timed_out"),
        ("sleep 600", {"tool_seconds": 0.3}, "timed_out"),
        ("yes", {"max_output_bytes": 300_000}, "output_limit"),
        ("exit 3", {}, "exit_status"),
    ],
)
def test_each_limit_fails_the_run_by_name(user, prompt, limits, code):
    assert user.run(prompt, limits=limits)["failure"]["code"] == code


def test_an_engine_that_exits_or_cannot_start_fails_with_its_last_words(user):
    run = user.run("sys.exit('out of cheese')", engine=user.add_puppet())
    assert run["failure"] == {"code": "engine_exited", "message": "The engine exited with status 1. out of cheese"}
    user.post("/engines", name="absent", command=["no-such-program"])
    assert "no-such-program" in user.run("hello", engine="absent")["failure"]["message"]


def test_unstorable_text_becomes_a_visible_substitute(user):
    assert user.run(r"printf 'a\0b\377c'")["result"] == "a\ufffdb\ufffdc"
    odd = r"say('a\0b\ud800c'); update('novel', **{'k\0\udfff': float('nan')})"
    run = user.run(odd, engine=user.add_puppet())
    assert user.output(run, "message.delta") == "a\ufffdb\ufffdc"
    frames = [each["frame"] for each in user.get(f"/runs/{run['id']}/frames")["results"]]
    assert any(
        frame.get("message", {}).get("params", {}).get("update", {}).get("k\ufffd\ufffd", 1) is None for frame in frames
    )
    refused = user.reply(run, r"send(id=sys._getframe(1).f_locals['message']['id'], error={'message': 'no\0\ud800'})")
    assert refused["failure"]["message"].endswith("no\ufffd\ufffd")


def test_a_background_process_neither_holds_the_run_open_nor_dies_with_it(user):
    run = user.run("(until [ -e over ]; do echo tick; date +%N > alive; sleep 0.02; done) & echo started")
    assert run["status"] == "completed"
    assert user.reply(run, f"sleep 0.1; rm -f alive; {gate('alive')}; touch over")["status"] == "completed"


def test_a_prompt_larger_than_one_argument_runs(user):
    assert user.run(f"text='{'x' * 900_000}'; echo ${{#text}}")["result"] == "900000\n"
