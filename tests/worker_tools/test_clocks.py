"""The server's retries, timeouts and limits, on a real database and a clock that the test moves."""

import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.core.batch import open_batch
from apps.tools import monitor, pollers
from apps.tools.claim import Poll, Queue, claim_many
from apps.tools.definitions import define_tool
from apps.tools.models import Task
from apps.tools.reports import read_reports, report_many
from apps.tools.start import draft, start_tasks
from apps.tools.tasks import cancel_task


class Server:
    def __init__(self, actor, monkeypatch):
        self.actor = actor
        self.now = self.up_since = timezone.now()
        monkeypatch.setattr(timezone, "now", lambda: self.now)

    def start(self, domain="", **options):
        define_tool(self.actor, "job", options, partial=True)
        return start_tasks([draft(self.actor, "job", {"domain": domain}, None)])[0].task

    def poll(self, worker="a", count=1, domain=""):
        queue = Queue(self.actor.organization_id, "job", domain)
        pollers.saw(queue, worker)
        with open_batch() as batch:
            return claim_many(batch, [Poll(queue, worker, count)])[0].tasks

    def report(self, given, status, **fields):
        body = json.dumps({"taskId": given["taskId"], "status": status, **fields}).encode()
        with open_batch() as batch:
            return report_many(batch, read_reports(self.actor, body, whole=True, many=False))[0].verdict

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        monitor.look(self.up_since, pollers.take_sightings())

    def restart_after(self, seconds):
        self.now = self.up_since = self.now + timedelta(seconds=seconds)
        self.wait(0)


@pytest.fixture
def server(actor, monkeypatch):
    return Server(actor, monkeypatch)


def now(task):
    return Task.objects.get(id=task.id)


def outcome(task):
    task = now(task)
    return task.status, task.failure and task.failure["code"], [attempt["status"] for attempt in task.attempts]


@pytest.mark.parametrize(
    ("policy", "waits"),
    [("fixed", [2, 2, 2, 2]), ("linear_backoff", [2, 4, 6, 8]), ("exponential_backoff", [2, 4, 8, 10])],
)
def test_retries_wait_as_the_policy_says_and_then_run_out(server, policy, waits):
    task = server.start(retry_count=4, retry_policy=policy, max_retry_delay_seconds=10)
    for seconds in waits:
        server.report(server.poll()[0], "FAILED")
        server.wait(seconds - 0.01)
        assert server.poll() == []
        server.wait(0.01)
    server.report(server.poll()[0], "FAILED", reasonForIncompletion="No luck.")
    assert outcome(task) == ("failed", "retries_exhausted", ["failed"] * 5)
    assert "No luck." in now(task).failure["message"]


def test_jitter_spreads_retries_after_the_cap(server):
    tasks = [server.start(retry_delay_seconds=60, max_retry_delay_seconds=5, retry_jitter_seconds=3) for _ in range(8)]
    for each in server.poll(count=8):
        server.report(each, "FAILED")
    waits = {(now(task).ready_at - server.now).total_seconds() for task in tasks}
    assert len(waits) > 1 and all(5 <= wait <= 8 for wait in waits)


def test_a_terminal_error_ends_retries(server):
    task = server.start()
    server.report(server.poll()[0], "FAILED_WITH_TERMINAL_ERROR")
    assert outcome(task) == ("failed", "terminal_error", ["failed"])


def test_heartbeats_extend_the_lease_but_not_the_attempt(server):
    task = server.start(response_timeout_seconds=10, timeout_seconds=50, retry_count=0)
    [taken] = server.poll()
    for _ in range(5):
        server.wait(9)
        assert server.report(taken, "IN_PROGRESS", extendLease=True) == "accepted"
    server.wait(5)
    assert outcome(task) == ("failed", "timed_out", ["timed_out"])
    assert server.report(taken, "COMPLETED") == "stale"


def test_all_attempts_together_have_a_limit(server):
    task = server.start(total_timeout_seconds=20, retry_delay_seconds=60)
    server.report(server.poll()[0], "FAILED")
    server.wait(20)
    assert outcome(task) == ("failed", "timed_out", ["failed"])


def test_a_call_back_uses_no_retry(server):
    task = server.start(retry_count=0)
    [first] = server.poll()
    server.report(first, "IN_PROGRESS", callbackAfterSeconds=5, outputData={"page": 2})
    assert server.poll() == []
    server.wait(5)
    [second] = server.poll()
    assert (second["outputData"], second["pollCount"]) == ({"page": 2}, 2)
    assert server.report(first, "IN_PROGRESS", callbackAfterSeconds=5) == "stale"
    server.report(second, "COMPLETED")
    assert outcome(task) == ("completed", None, ["completed"])


def test_an_outage_is_not_held_against_workers(server):
    running, waiting = server.start(timeout_seconds=600), server.start("other")
    [taken] = server.poll()
    server.restart_after(1000)
    assert not now(waiting).ended and not now(waiting).stall
    assert server.report(taken, "COMPLETED") == "accepted"
    assert outcome(running) == ("completed", None, ["completed"])


def test_a_task_behind_a_busy_worker_is_not_stalled_until_that_worker_dies(server):
    server.start(retry_count=0)
    [taken] = server.poll()
    behind = server.start()
    for _ in range(10):
        server.wait(50)
        server.report(taken, "IN_PROGRESS", extendLease=True)
    assert not now(behind).ended and not now(behind).stall
    server.wait(62)
    server.wait(30)
    assert now(behind).stall["last_poller"] == "a"
    server.wait(300)
    assert outcome(behind) == ("failed", "no_worker", [])


def test_a_stall_is_lifted_when_a_worker_comes_though_it_takes_another_task(server):
    server.start()
    server.wait(1)
    second = server.start()
    server.wait(30)
    assert now(second).stall
    server.wait(1)
    server.poll()
    server.wait(1)
    assert (now(second).status, now(second).stall) == ("queued", None)


def test_a_hook_that_fails_on_one_task_holds_up_no_other(server, monkeypatch):
    cursed, other = server.start(), server.start()
    monkeypatch.setattr(monitor, "task_stalled", [lambda batch, task, run: 1 / (task.id != cursed.id)])
    server.wait(30)
    assert now(other).stall and not now(cursed).stall
    server.wait(300)
    assert outcome(cursed) == ("failed", "no_worker", [])


def test_the_flagging_can_be_turned_off(server, settings):
    settings.STALL_SECONDS = 0
    task = server.start()
    server.wait(299)
    assert not now(task).stall
    server.wait(1)
    assert outcome(task) == ("failed", "no_worker", [])


def test_a_rate_limit_holds_in_every_window(server):
    for _ in range(6):
        server.start(rate_limit=3, rate_period_seconds=10)
    counts = [len(server.poll(count=2))]
    for seconds in (6, 3, 1, 6):
        server.wait(seconds)
        counts.append(len(server.poll(count=9)))
    assert counts == [2, 1, 0, 2, 1]


STEPS = st.one_of(
    st.sampled_from(["poll", "poll", "cancel", "restart"]),
    st.tuples(st.integers(0, 9), st.sampled_from(["COMPLETED", "FAILED", "FAILED", "IN_PROGRESS"]), st.booleans()),
    st.integers(1, 40),
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=8, max_size=25))
def test_whatever_happens_history_only_grows_and_the_task_ends(server, steps):
    with transaction.atomic():
        task, handed = server.start(response_timeout_seconds=10, total_timeout_seconds=200), []
        for step in steps:
            before = now(task)
            if step == "poll":
                handed += server.poll()
            elif step == "cancel":
                cancel_task(server.actor, task)
            elif step == "restart":
                server.restart_after(30)
            elif isinstance(step, int):
                server.wait(step)
            elif handed:
                chosen = handed[step[0] % len(handed)]
                current = chosen is handed[-1] and before.status == "running"
                assert (server.report(chosen, step[1], extendLease=step[2]) == "accepted") == current
            after, closed = now(task), [attempt for attempt in before.attempts if attempt["finished_at"]]
            assert after.attempts[: len(closed)] == closed and len(after.attempts) <= 3
            assert not before.ended or outcome(task)[:2] == (before.status, before.failure and before.failure["code"])
        server.wait(200)
        assert now(task).ended and not now(task).open_attempt and not now(task).due_at
        transaction.set_rollback(True)
