import json

import pytest

from tests.tools import gate, kill_keeper, query
from useagent.journeys.loopback import Reply
from useagent.journeys.stack import until


def settled(user, inbox):
    def look():
        found = user.get(f"{inbox.path}/deliveries")["results"]
        return found if all(each["status"] != "pending" for each in found) else None

    return until(look)


def test_an_approval_and_a_finished_run_are_signed_and_sent_to_those_who_asked(user, stranger, receiver):
    everything, only_runs = receiver.subscribe(user), receiver.subscribe(user, events=["run.finished"])
    theirs = receiver.subscribe(stranger)
    user.put("/secrets/TOKEN", value="plum-1234-pudding")
    run = user.submit("echo é $TOKEN", approvals="ask", secrets=["TOKEN"], metadata={"ticket": 7})
    [asked] = everything.events(1)
    assert (asked["type"], asked["data"]["run_id"], asked["data"]["metadata"]) == (
        "approval.requested",
        run["id"],
        {"ticket": 7},
    )
    user.post(f"/approvals/{asked['data']['id']}", decision="allow")
    [finished] = only_runs.events(1)
    assert (finished["type"], finished["data"]) == ("run.finished", {**user.wait(run), "truncated": []})
    assert "plum-1234" not in json.dumps(everything.events(2))
    assert stranger.get(f"{theirs.path}/deliveries")["results"] == []


def test_a_task_that_no_worker_takes_is_announced(user, receiver):
    inbox = receiver.subscribe(user)
    user.put("/tools/deploy", description="Deploys.")
    task = user.post("/tools/deploy/tasks", input={}, domain="staging")
    [stalled] = inbox.events(1)
    about = [stalled["data"][name] for name in ("id", "tool", "domain", "run_id")]
    assert (stalled["type"], about) == ("task.stalled", [task["id"], "deploy", "staging", None])


def test_a_failure_is_tried_again_with_the_same_id_and_holds_up_no_later_event(user, receiver):
    inbox = receiver.subscribe(user)
    inbox.replies.extend([Reply(503, b"busy", (("Retry-After", "3000"),)), None])
    stuck = user.post(f"{inbox.path}/ping")
    until(lambda: user.get(f"{inbox.path}/deliveries")["results"][0]["log"])
    later = user.post(f"{inbox.path}/ping")
    assert [each["id"] for each in inbox.events(3)] == [stuck["id"], later["id"], later["id"]]
    user.post(f"{inbox.path}/deliveries/{stuck['id']}/redeliver")
    logs = [[entry["status"] for entry in each["log"]] for each in settled(user, inbox)]
    assert (logs, inbox.events()[3]) == ([[None, 200], [503, 200]], inbox.events()[0])


def test_receivers_that_hang_on_a_backlog_delay_no_other_and_no_upkeep(stack, user, stranger, receiver):
    hanging = [receiver.subscribe(stranger) for _ in range(8)]
    for inbox in hanging:
        inbox.open.clear()
        for _ in range(6):
            stranger.post(f"{inbox.path}/ping")
    until(lambda: all(len(inbox.requests) == 4 for inbox in hanging))
    sound = receiver.subscribe(user)
    lost = user.submit(f"echo up; {gate('never')}")
    user.wait_for_output(lost, "up")
    kill_keeper(stack, lost)
    assert sound.events(1)[0]["data"]["failure"]["code"] == "sandbox_lost"
    [(connections,)] = query(stack, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
    assert connections < 4 * 8  # So the deliveries that hang do not hold one each.
    assert [len(inbox.requests) for inbox in hanging] == [4] * 8
    for inbox in hanging:
        inbox.open.set()
    assert [len(settled(stranger, inbox)) for inbox in hanging] == [len(inbox.requests) for inbox in hanging] == [6] * 8


def test_losing_the_database_during_a_delivery_does_not_send_it_again(stack, user, receiver):
    inbox = receiver.subscribe(user)
    inbox.open.clear()
    user.post(f"{inbox.path}/ping")
    inbox.events(1)
    others = "datname = current_database() AND pid != pg_backend_pid()"
    query(stack, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
    lease = "SELECT max(next_try_at) FROM core_outboxrow WHERE leased"
    before = query(stack, lease)
    until(lambda: query(stack, lease) > before)
    inbox.open.set()
    assert (settled(user, inbox)[0]["status"], len(inbox.requests)) == ("delivered", 1)


@pytest.mark.journey
@pytest.mark.parametrize(
    ("point", "requests"),
    [
        ("canonicalize.before_commit", 1),
        ("webhook.before_send", 1),
        ("webhook.after_send", 2),
        ("webhook.after_record", 1),
    ],
)
@pytest.mark.thorough
def test_a_sigkill_at_any_step_loses_nothing_and_keeps_the_id(stack, user, receiver, point, requests):
    inbox = receiver.subscribe(user)
    armed = stack.arm(point)
    user.submit("true")
    until(lambda: not armed.exists())
    [delivery] = settled(user, inbox)
    until(lambda: not query(stack, "SELECT 1 FROM core_outboxrow WHERE lane = %s", inbox.webhook["id"]))
    assert [each["id"] for each in inbox.events()] == [delivery["id"]] * requests


def test_deliveries_go_with_their_thread(user, receiver):
    inbox = receiver.subscribe(user)
    run = user.run("echo private")
    assert len(settled(user, inbox)) == 1
    user.http.delete(f"/threads/{run['thread_id']}").raise_for_status()
    assert user.get(f"{inbox.path}/deliveries")["results"] == []
