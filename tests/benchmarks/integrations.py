"""Slack's acknowledgement, schedules' punctuality, and what receivers that hang cost everybody else."""

import json
import statistics
import time
from datetime import UTC, datetime, timedelta

from tests.benchmarks.harness import Figure, milliseconds, percentile, serving
from tests.tools import gate, kill_keeper, query
from useagent.journeys.receiver import Receiver
from useagent.journeys.slack import Slack
from useagent.journeys.slack_api import BOT
from useagent.journeys.stack import until

SCHEDULES = 10_000
HANGING, BACKLOG = 16, 2000
RUN = {"prompt": "true", "engine": "shell"}


def measure():
    with Slack() as slack, Receiver() as receiver, serving(**slack.settings, **receiver.settings) as (stack, user):
        yield from acknowledgement(slack.team().install(user), user)
        yield from hanging_receivers(stack, user, receiver)
        yield from punctuality(stack, user.in_new_organization())


def acknowledgement(team, user):
    """Each message starts a real run, and ten come each second."""
    roots = [team.mention("true") for _ in range(4)]
    for run in user.get("/runs")["results"]:
        user.wait(run)
    times = []
    for number in range(200):
        event = team.events(team.write(f"<@{BOT}> true", under=roots[number % 4]))[0]
        times.append(milliseconds(lambda event=event: team.deliver(event)))
        time.sleep(0.1)
    assert len(user.get("/runs", limit=500)["results"]) == 204
    user.http.delete("/slack")
    yield Figure("Slack mention acknowledged after its commit, p50", statistics.median(times), "ms")
    yield Figure("Slack mention acknowledged after its commit, p99", percentile(times, 0.99), "ms", "under 50")


def hanging_receivers(stack, user, receiver):
    sound, other = receiver.subscribe(user), user.in_new_organization()
    yield from upkeep(stack, user, sound, "no receiver hanging")
    hanging = [receiver.subscribe(other) for _ in range(HANGING)]
    for inbox in hanging:
        inbox.open.clear()
        other.post(f"{inbox.path}/ping")
    copy(stack, "core_outboxrow", "kind = 'webhooks.deliver'", BACKLOG, leased=False, next_try_at="now")
    until(lambda: all(len(inbox.requests) >= 4 for inbox in hanging))
    yield from upkeep(stack, user, sound, f"{HANGING} receivers hanging on {HANGING * BACKLOG:,} rows")
    query(stack, "DELETE FROM core_outboxrow WHERE kind = 'webhooks.deliver'")


def upkeep(stack, user, inbox, case):
    first, sealed, delivered = user.run("true"), [], []
    until(lambda: any(each["data"]["id"] == first["id"] for each in inbox.events()))
    for _ in range(15):
        count = len(inbox.requests)
        run = user.reply(first, "true")
        until(lambda count=count: len(inbox.requests) > count)
        ended = datetime.fromisoformat(run["finished_at"])
        delivered.append((datetime.now(UTC) - ended).total_seconds() * 1000)
        sealed.append((datetime.fromisoformat(user.events(run, "run.sealed")[0]["at"]) - ended).total_seconds() * 1000)
    lost = user.submit(f"echo up; {gate('never')}")
    user.wait_for_output(lost, "up")
    recovery = milliseconds(lambda: (kill_keeper(stack, lost), user.wait(lost)))
    yield Figure(f"Run's end to its webhook, p50, {case}", statistics.median(delivered), "ms")
    yield Figure(f"Run's end to its seal, p50, {case}", statistics.median(sealed), "ms")
    yield Figure(f"Keeper killed to sandbox_lost, {case}", recovery, "ms")


def punctuality(stack, user):
    user.post("/schedules", name="stored", cron="0 0 29 2 *", run=RUN)
    copy(stack, "schedules_schedule", "enabled", SCHEDULES - 1)
    query(stack, "UPDATE accounts_organization SET paused = true")  # Accepting is measured, and not sandboxes.
    for number in range(20):
        at = datetime.now(UTC) + timedelta(seconds=2 + number * 0.23)
        user.post("/schedules", name="once", at=at.isoformat(), run=RUN)
    yield Figure(f"Schedule's time to its run, worst of 20, {SCHEDULES:,} stored", lateness(stack, 20), "s", "under 2")
    query(stack, "UPDATE schedules_schedule SET next_at = now() + interval '2 s' WHERE name = 'stored'")
    yield Figure(f"The same, for the last of {SCHEDULES:,} due at one instant", lateness(stack, SCHEDULES + 20), "s")


def lateness(stack, count):
    started = "FROM schedules_firing firing JOIN runs_run run ON run.id = firing.run_id"
    until(lambda: query(stack, "SELECT count(*) FROM schedules_firing")[0][0] == count, 120)
    return query(stack, f"SELECT max(run.created_at - planned_at) {started}")[0][0].total_seconds()


def copy(stack, table, where, times, **changes):
    """Store each chosen row so many times more."""
    changed = "jsonb_populate_record(old, %s::jsonb || jsonb_build_object('id', gen_random_uuid(), 'n', n)) new"
    rows = f"{table} old, generate_series(1, {times}) n, {changed}"
    query(stack, f"INSERT INTO {table} SELECT new.* FROM {rows} WHERE old.{where}", json.dumps(changes))
