from datetime import UTC, datetime, timedelta

import pytest

from tests.tools import gate, query, workspace
from useagent.journeys.stack import until


def history(user, schedule):
    return user.get(f"/schedules/{schedule['id']}/history")["results"][::-1]


def make_due(stack, schedule, ago):
    query(stack, "UPDATE schedules_schedule SET next_at = %s WHERE id = %s", datetime.now(UTC) - ago, schedule["id"])


@pytest.mark.parametrize("point", ["schedule.before_commit", "schedule.after_commit"])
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


def test_after_an_outage_one_run_catches_up_and_is_not_overlapped(stack, user):
    run = {"prompt": gate("go"), "engine": "shell"}
    schedule = user.post("/schedules", name="often", cron="* * * * *", run=run, enabled=False)
    stack.kill()
    statement = "UPDATE schedules_schedule SET enabled = true, next_at = date_trunc('minute', now()) - interval '1 day'"
    query(stack, f"{statement} WHERE id = %s", schedule["id"])
    stack.start()
    [started] = until(lambda: user.get("/runs")["results"])
    for ticks in range(3, 6):
        make_due(stack, schedule, timedelta())
        until(lambda ticks=ticks: len(history(user, schedule)) >= ticks)
    user.post(f"/schedules/{schedule['id']}/pause")
    until(workspace(stack, started).exists)
    (workspace(stack, started) / "go").touch()
    assert user.wait(started)["status"] == "completed"
    missed, ran, *skipped = history(user, schedule)
    assert (missed["reason"], missed["count"] >= 1440, ran["run_id"]) == ("missed", True, started["id"])
    assert {each["reason"] for each in skipped} == {"overlap"}
    assert len(user.get("/runs")["results"]) == 1
