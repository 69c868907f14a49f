from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from tests.tools import gate, query, workspace


def post(user, key, **request):
    return user.http.post("/runs", json={"engine": "shell", **request}, headers={"Idempotency-Key": key})


def test_one_key_makes_one_run_for_each_organization(stack, user, stranger):
    prompt = "echo ran >> marks"
    with ThreadPoolExecutor(40) as threads:
        answers = list(threads.map(lambda _: post(user, "k", prompt=prompt), range(40)))
    assert sorted(answer.status_code for answer in answers) == [200] * 39 + [201]
    [run_id] = {answer.json()["id"] for answer in answers}
    stack.restart()
    again = post(user, "k", prompt=prompt)
    assert (again.status_code, again.json()["id"]) == (200, run_id)
    changed = post(user, "k", prompt="true")
    assert (changed.status_code, changed.json()["code"]) == (409, "idempotency_key_reused")
    assert post(stranger, "k", prompt=prompt).status_code == 201
    assert user.reply(again.json(), "cat marks")["result"] == "ran\n"


def test_replies_posted_at_once_run_one_at_a_time_in_acceptance_order(user):
    first = user.submit("true")

    def reply(name):
        return user.submit(f"echo in {name} >> marks; sleep 0.05; echo out >> marks", thread_id=first["thread_id"])

    with ThreadPoolExecutor(5) as threads:
        replies = dict(zip("abcde", threads.map(reply, "abcde"), strict=True))
    order = sorted(replies, key=lambda name: replies[name]["position"])
    assert user.reply(first, "cat marks")["result"] == "".join(f"in {name}\nout\n" for name in order)


def test_on_busy_rejects_or_interrupts(user):
    run = user.submit("echo begun; sleep 600")
    queued = user.submit("true", thread_id=run["thread_id"])
    assert queued["waiting_on"] == "thread"
    user.wait_for_output(run, "begun")
    assert post(user, "r", prompt="true", thread_id=run["thread_id"], on_busy="reject").json()["code"] == "thread_busy"
    assert user.reply(run, "echo now", on_busy="interrupt")["result"] == "now\n"
    assert [user.wait(each)["status"] for each in (run, queued)] == ["cancelled", "cancelled"]


def test_a_withdrawn_reply_never_runs_and_a_retry_runs_once(stack, user):
    run = user.submit(gate("go"))
    withdrawn = user.submit("echo ran >> marks; cat marks", thread_id=run["thread_id"])
    assert user.post(f"/runs/{withdrawn['id']}/cancel")["status"] == "cancelled"
    user.event(run, "tool.started")
    (workspace(stack, run) / "go").touch()
    retried = user.post(f"/runs/{withdrawn['id']}/retry")
    assert user.post(f"/runs/{withdrawn['id']}/retry")["id"] == retried["id"]
    assert user.wait(retried)["result"] == "ran\n"


def test_a_locked_thread_holds_up_no_other(stack, user):
    locked = user.run("true")
    with psycopg.connect(stack.database_url) as holder, ThreadPoolExecutor(1) as threads:
        holder.execute("SELECT 1 FROM events_thread WHERE id = %s FOR UPDATE", [locked["thread_id"]])
        held = threads.submit(user.submit, "echo late", thread_id=locked["thread_id"])
        assert user.run("echo free")["result"] == "free\n"
        assert not held.done()
        holder.rollback()
        assert user.wait(held.result())["result"] == "late\n"


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"", 400, "prompt"),
        (b"[1]", 400, "dictionary"),
        (b"{", 400, "not JSON"),
        (b'{"prompt": " ", "engine": "shell"}', 400, "prompt"),
        (b'{"prompt": "a\\u0000", "engine": "shell"}', 400, "prompt"),
        (b'{"prompt": "a\\ud800", "engine": "shell"}', 400, "prompt"),
        (b'{"prompt": "a\xff", "engine": "shell"}', 400, "prompt"),
        (b'{"prompt": "a", "engine": "shell", "metadata": {"\\u0000": 1}}', 400, "metadata"),
        (b'{"prompt": "a", "engine": "shell", "promt": 1}', 400, "promt"),
        (b'{"prompt": "a", "engine": "shell", "limits": {"timeout_seconds": 1e9}}', 400, "limits.timeout_seconds"),
        (b'{"prompt": "a", "engine": "nope"}', 400, "Choose from"),
        (b'{"prompt": "rm -rf ."}', 400, "engine"),
        (b'{"prompt": "a", "thread_id": "00000000-0000-0000-0000-000000000000"}', 404, "thread"),
        (b"[" * 100_000, 400, "64 levels"),
        (b" " * (2**20 + 1), 413, "1,048,576"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_named_and_stores_nothing(user, body, status, named):
    answer = user.http.post("/runs", content=body)
    assert (answer.status_code, answer.headers["content-type"]) == (status, "application/problem+json")
    assert named in answer.json()["detail"]
    assert user.get("/threads")["results"] == []


def test_a_chunked_body_a_trailing_slash_and_a_form_content_type_make_no_difference(user):
    chunks = iter([b'{"prompt": "true",', b' "engine": "Shell"}'])
    run = user.http.post("/runs/", content=chunks, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert run.status_code == 201
    assert user.http.post("/keys/", content=iter([b'{"name": ', b'"chunked"}'])).json()["name"] == "chunked"
    assert user.http.post("/keys", content=iter([b" " * 2**16] * 40)).status_code == 413


def test_without_a_good_key_nothing_is_accepted(stack, user):
    made = user.post("/keys", name="brief")
    headers = {"Authorization": f"Bearer {made['key']}"}
    request = {"prompt": "true", "engine": "shell"}
    assert user.http.post("/runs", json=request, headers=headers).status_code == 201
    user.http.delete(f"/keys/{made['id']}")
    assert user.http.post("/runs", json=request, headers=headers).status_code == 401
    assert httpx.post(f"{stack.url}/api/v1/runs", json=request).status_code == 401


def test_the_first_request_after_the_database_dropped_its_connections_is_accepted(stack, user):
    user.run("true")
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    query(stack, f"SELECT pg_terminate_backend(pid, 5000) {others}")
    assert user.run("echo fine")["result"] == "fine\n"
