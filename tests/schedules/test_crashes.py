from datetime import UTC, datetime, timedelta

import pytest

from tests.tools import gate, owner_of, query, workspace
from useagent.journeys.stack import until


def history(user, schedule):
    return user.get(f"/schedules/{schedule['id']}/history")["results"][::-1]


def make_due(stack, schedule, ago):
    query(stack, "UPDATE schedules_schedule SET next_at = %s WHERE id = %s", datetime.now(UTC) - ago, schedule["id"])


@pytest.mark.parametrize("point", ["schedule.before_commit", "schedule.after_commit"])
@pytest.mark.journey
def test_a_time_fires_once_through_a_sigkill(stack, user, point):
    run = {"prompt": "echo ran >> count; cat count", "engine": "shell"}
    schedule = user.post("/schedules", name="once", cron="0 0 29 2 *", run=run, same_thread=True)
    armed = stack.arm(point)
    make_due(stack, schedule, timedelta(seconds=1))
    until(lambda: not armed.exists())
    until(lambda: [each for each in history(user, schedule) if each["run_status"]])
    [only] = user.get("/runs")["results"]
    assert user.reply(only, "cat count")["result"] == "ran\n"
    assert [each["run_status"] for each in history(user, schedule)] == ["completed"]


@pytest.mark.journey
def test_after_an_outage_one_run_catches_up_and_is_not_overlapped(stack, user):
    run = {"prompt": gate("go"), "engine": "shell"}
    schedule = user.post("/schedules", name="often", cron="* * * * *", run=run, enabled=False)
    stack.kill()
    statement = "UPDATE schedules_schedule SET enabled = true, next_at = date_trunc('minute', now()) - interval '1 day'"
    query(stack, f"{statement} WHERE id = %s", schedule["id"])
    stack.start()
    [started] = until(lambda: user.get("/runs")["results"])
    # From here the test gives the ticks. A real minute just after one of them would make that one a missed time.
    user.http.patch(f"/schedules/{schedule['id']}", json={"cron": "0 0 29 2 *"}).raise_for_status()
    for _ in range(3):
        before = len(history(user, schedule))
        make_due(stack, schedule, timedelta())
        until(lambda before=before: len(history(user, schedule)) > before)
    user.post(f"/schedules/{schedule['id']}/pause")
    until(workspace(stack, started).exists)
    (workspace(stack, started) / "go").touch()
    assert user.wait(started)["status"] == "completed"
    missed, ran, *skipped = history(user, schedule)
    assert (missed["reason"], missed["count"] >= 1440, ran["run_id"]) == ("missed", True, started["id"])
    assert {each["reason"] for each in skipped} == {"overlap"}
    assert len(user.get("/runs")["results"]) == 1


@pytest.mark.journey
def test_two_replicas_fire_each_schedule_once(make_stack):
    first = make_stack()
    make_stack(first.home, DATABASE_URL=first.database_url)
    query(first, "UPDATE accounts_organization SET paused = true")
    owner_of(first).post("/schedules", name="one", cron="0 0 29 2 *", run={"prompt": "true", "engine": "shell"})
    copy = "jsonb_populate_record(old, jsonb_build_object('id', gen_random_uuid(), 'name', n)) new"
    rows = f"schedules_schedule old, generate_series(2, 1000) n, {copy}"
    query(first, f"INSERT INTO schedules_schedule SELECT new.* FROM {rows}")
    query(first, "UPDATE schedules_schedule SET next_at = now()")
    until(lambda: not query(first, "SELECT 1 FROM schedules_schedule WHERE next_at <= now()"), 120)
    assert query(first, "SELECT count(*), count(DISTINCT metadata) FROM runs_run") == [(1000, 1000)]
    assert query(first, "SELECT outcome, count(*) FROM schedules_firing GROUP BY 1") == [("started", 1000)]
