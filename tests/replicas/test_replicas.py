"""Three replicas on one database, each with a home of its own. In each test one of them is killed, and stays dead."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import WebSocketException

from tests import environment
from tests.replicas.trio import trio
from tests.storage.looking import save, wake, warnings
from tests.tools import gate, query
from useagent.journeys.stack import Stack
from useagent.journeys.user import User, read_events

pytestmark = pytest.mark.journey


@pytest.fixture(scope="module")
def three():
    """They boot together on an empty database, so this also shows that it is migrated and seeded once."""
    folder = environment.new_folder("replicas")
    with trio(folder) as replicas:
        yield replicas


@pytest.fixture
def replicas(three):
    three.start()
    yield three
    said = "".join(each.log.read_text() for each in three.stacks)
    print(said[-8000:])
    assert "Traceback" not in said


@pytest.fixture
def chance(request):
    return random.Random(request.node.name)


def test_a_keeper_and_a_viewer_move_to_another_replica(replicas):
    user = replicas.users()[0]
    run = user.submit(f"echo ran >> marks; seq 5; {gate('go')}; seq 6 20; cat marks")
    user.wait_for_output(run, "5\n")
    folder, host = replicas.folder(run), replicas.host_of(run)
    with User(host.url, replicas.key).socket(run["thread_id"], after=0) as socket:
        seen = read_events(socket, lambda event: event["kind"] == "tool.output", [])
        host.kill()
    (folder / "go").touch()
    one, another = replicas.users()
    with one.socket(run["thread_id"], after=seen[-1]["cursor"]) as socket:
        read_events(socket, lambda event: event["kind"] == "run.sealed", seen)
    assert another.wait(run)["result"] == "".join(f"{number}\n" for number in range(1, 21)) + "ran\n"
    assert seen == another.log(run["thread_id"])
    assert another.reply(run, "cat marks")["result"] == "ran\n"


def test_runs_recover_while_postgresql_restarts_too(replicas, chance):
    users, script = replicas.users(), f"echo ran >> marks; echo begun; {gate('go').replace('0.02', '0.3')}; cat marks"
    runs = [users[number % 3].submit(script) for number in range(20)]
    for run in runs:
        users[0].wait_for_output(run, "begun")
    folders = [replicas.folder(run) for run in runs]
    chance.choice(replicas.stacks).kill()
    replicas.postgres.stop()
    for folder in folders:
        (folder / "go").touch()
    replicas.postgres.start()
    user = replicas.users()[0]
    assert [user.wait(run)["result"] for run in runs] == ["begun\nran\n"] * 20
    assert all(user.event(run, "run.sealed")["complete"] for run in runs)


def post_anywhere(users, number, key, **body):
    """As behind a load balancer: a request that fails goes again, with its key, to the next replica."""
    for attempt in range(100):
        with suppress(httpx.TransportError):
            answer = users[(number + attempt) % 3].http.post("/runs", json=body, headers={"Idempotency-Key": key})
            if answer.status_code != 503:
                return answer
    raise TimeoutError


def test_one_key_gives_one_run_across_replicas(replicas, chance):
    users, body = replicas.users(), {"prompt": "echo ran >> marks; cat marks", "engine": "shell"}
    with ThreadPoolExecutor(40) as threads:
        posts = [threads.submit(post_anywhere, users, number, "one key", **body) for number in range(40)]
        users[0].wait(posts[0].result().json())
        chance.choice(replicas.stacks).kill()
    [run_id] = {post.result().json()["id"] for post in posts}
    again = post_anywhere(users, 0, "one key", **body)
    assert (again.status_code, again.json()["id"], again.json()["result"]) == (200, run_id, "ran\n")
    assert post_anywhere(users, 1, "one key", prompt="another", engine="shell").status_code == 409
    strangers = [replicas.users()[0].in_new_organization()] * 3
    separate = post_anywhere(strangers, 0, "one key", **body)
    assert (separate.status_code, strangers[0].wait(separate.json())["result"]) == (201, "ran\n")


def is_the_end(event):
    return event["data"].get("text") == "end\n"


def test_replies_keep_their_order_and_viewers_see_no_holes(replicas, chance):
    users = replicas.users()
    first = users[0].run("true")
    thread = first["thread_id"]

    def view(stays):
        seen = []
        while not any(map(is_the_end, seen)):
            with suppress(OSError, WebSocketException), chance.choice(users).socket(thread, len(seen)) as socket:
                read_events(socket, lambda event: is_the_end(event) or not (stays or chance.random() < 0.8), seen)
        return seen

    def reply(number):
        script = f"echo {number} >> order; for n in 1 2 3 4 5; do echo $n; sleep 0.02; done; echo {number} >> order"
        return post_anywhere(users, number, f"reply {number}", prompt=script, thread_id=thread).json()

    with ThreadPoolExecutor(7) as threads:
        viewers = [threads.submit(view, stays) for stays in (True, False)]
        replies = [threads.submit(reply, number) for number in range(5)]
        replies[0].result()
        chance.choice(replicas.stacks).kill()
        user, numbers = replicas.users()[0], {each.result()["id"]: number for number, each in enumerate(replies)}
        order = user.reply(first, "cat order")["result"].split()
        user.reply(first, "echo end")
    log = user.log(thread)
    accepted = [str(numbers[e["run_id"]]) for e in log if e["kind"] == "run.accepted" and e["run_id"] in numbers]
    assert order == [number for number in accepted for _ in range(2)]
    for viewer in viewers:
        assert viewer.result() == log[: len(viewer.result())]


def test_a_thread_resumes_on_another_machine_from_its_checkpoint(replicas):
    user = replicas.users()[0]
    first = user.run("echo kept > file")
    host = replicas.host_of(first)
    assert save(user, first)["status"] == "saved"
    host.kill()
    user = replicas.users()[0]
    query(host, "UPDATE sandboxes_replica SET seen_at = now() - interval '1 minute' WHERE url = %s", host.url)
    reply = user.submit("cat file", thread_id=first["thread_id"])
    wake(host, "stranded")
    assert (user.wait(reply)["result"], warnings(user, reply)) == ("kept\n", [])
    assert replicas.host_of(first) is not host


def test_a_replica_with_another_key_is_refused_with_the_reason(three):
    if not any(each.running for each in three.stacks):
        three.start()
    for name in ("USEAGENT_SECRET_KEY", "USEAGENT_ENCRYPTION_KEY"):
        refused = Stack(three.stacks[0].home.parent / "d", **three.settings | {name: "another"}).cli("serve")
        assert refused.returncode == 1
        assert f"Give every replica the same {name}" in refused.stderr
