import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from websockets.exceptions import InvalidStatus

from tests.tools import gate, query, workspace
from useagent.journeys.user import read_events


def is_seal_of(run):
    return lambda event: (event["kind"], event["run_id"]) == ("run.sealed", run["id"])


def test_a_steady_viewer_and_one_that_keeps_dropping_both_equal_the_log(user):
    first = user.submit("[say(str(n)) for n in range(3000)]", engine=user.add_puppet())
    thread_id, dice = first["thread_id"], random.Random(6)
    steady, flaky = [], []

    def is_last(event):
        return event["data"].get("text") == "last"

    def keep_dropping():
        while not any(map(is_last, flaky)):
            with user.socket(thread_id, after=len(flaky)) as viewer:
                read_events(viewer, lambda event: True, flaky)
                del flaky[max(len(flaky) - dice.randrange(3), 1) :]

    with user.socket(thread_id, after=0) as viewer, ThreadPoolExecutor(6) as threads:
        dropping = threads.submit(keep_dropping)
        list(threads.map(lambda _: user.submit("[say('x') for n in range(200)]", thread_id=thread_id), range(20)))
        user.submit("say('last')", thread_id=thread_id)
        read_events(viewer, is_last, steady)
        dropping.result()
    stored = user.log(thread_id)
    assert [event["cursor"] for event in stored] == list(range(1, len(stored) + 1))
    assert (steady, flaky) == (stored[: len(steady)], stored[: len(flaky)])
    assert min(len(steady), len(flaky)) > 7000


def test_a_snapshot_and_the_events_after_it_miss_nothing(stack, user):
    run = user.submit(f"echo one; {gate('go')}; echo two")
    user.wait_for_output(run, "one")
    with user.socket(run["thread_id"]) as viewer:
        snapshot = json.loads(viewer.recv())
        (workspace(stack, run) / "go").touch()
        later = read_events(viewer, is_seal_of(run), [])
    assert snapshot["runs"][0]["transcript"][-1]["data"]["text"] == "one\n"
    assert later == user.log(run["thread_id"])[snapshot["cursor"] :]


def test_server_sent_events_resume_by_last_event_id(user):
    run = user.run("echo hi")
    user.event(run, "run.sealed")
    got = []
    with user.http.stream("GET", f"/threads/{run['thread_id']}/stream", headers={"Last-Event-ID": "2"}) as stream:
        for line in stream.iter_lines():
            got += [json.loads(line[6:])] if line.startswith("data: ") else []
            if "run.sealed" in line:
                break
    assert got == user.log(run["thread_id"])[2:]


def test_a_cursor_past_the_end_and_a_stranger_are_refused(user, stranger):
    thread_id = user.run("true")["thread_id"]
    with user.socket(thread_id, after=999) as viewer:
        assert json.loads(viewer.recv())["code"] == "bad_cursor"
    assert user.http.get(f"/threads/{thread_id}/events?after=999").json()["code"] == "bad_cursor"
    with pytest.raises(InvalidStatus):
        stranger.socket(thread_id, after=0)


@pytest.mark.journey
def test_a_viewer_that_stops_reading_costs_no_memory_and_can_resume(stack, user):
    run = user.run("head -c 10000000 /dev/zero | tr '\\0' x")
    user.log(run["thread_id"])
    [web] = stack.children("web")
    with user.socket(run["thread_id"], after=0, max_queue=1), user.socket(run["thread_id"], after=0) as healthy:
        before, peak, got = web.memory_info().rss, 0, []
        flood = user.submit("head -c 100000000 /dev/zero | tr '\\0' y", thread_id=run["thread_id"])
        size = 0
        while not any(map(is_seal_of(flood), got)):
            got = read_events(healthy, lambda event: True, [])
            size += sum(event["data"].get("text", "").count("y") for event in got)
            peak = max(peak, web.memory_info().rss)
    assert size == 100_000_000
    assert peak - before < 50 * 2**20
    with user.socket(run["thread_id"], after=got[-1]["cursor"] - 1) as resumed:
        assert json.loads(resumed.recv())["events"] == got[-1:]


@pytest.mark.journey
def test_large_answers_do_not_pile_up_in_memory(stack, user):
    run = user.run("head -c 4000000 /dev/zero | tr '\\0' x")
    [web] = stack.children("web")
    before = web.memory_info().rss
    assert sum(len(user.http.get(f"/threads/{run['thread_id']}/events").content) for _ in range(60)) > 240_000_000
    assert web.memory_info().rss - before < 120 * 2**20


@pytest.mark.journey
def test_runs_work_beside_500_open_sockets_streams_and_long_polls(stack, user):
    waiting = user.submit(f"echo begun; {gate('go')}")
    user.wait_for_output(waiting, "begun")
    thread = f"threads/{waiting['thread_id']}"
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    upgrade += f"Sec-WebSocket-Key: {'A' * 22}==\r\n"
    asks = [(f"/api/v1/runs/{waiting['id']}?wait=60", "")] * 150
    asks += [(f"/api/v1/{thread}/stream?after=0", "")] * 150 + [(f"/ws/{thread}?after=0", upgrade)] * 200
    with ExitStack() as held:
        clients = []
        for number, (path, extra) in enumerate(asks):
            clients.append(held.enter_context(socket.create_connection(("127.0.0.1", stack.port), 60)))
            head = f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {user.key}\r\n{extra}\r\n"
            clients[-1].sendall(head.encode())
            if number >= 150:
                assert clients[-1].recv(12) in (b"HTTP/1.1 200", b"HTTP/1.1 101")
        assert user.run("echo fine")["result"] == "fine\n"
        assert query(stack, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")[0][0] <= 30
        (workspace(stack, waiting) / "go").touch()
        assert {client.recv(12) for client in clients[:150]} == {b"HTTP/1.1 200"}


@pytest.mark.parametrize(
    "change", ["UPDATE events_event SET kind = ''", "DELETE FROM events_event", "TRUNCATE events_event"]
)
def test_the_database_refuses_to_change_an_event(stack, user, change):
    user.submit("true")
    with pytest.raises(psycopg.errors.RaiseException):
        query(stack, change)
