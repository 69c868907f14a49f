"""The rules, with a clock that the test moves. Nothing is dispatched, so each run lasts until the test ends it."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from apps.accounts.membership import remove_member
from apps.accounts.models import Organization
from apps.commands import accept
from apps.core.batch import open_batch
from apps.core.duties import DUTIES
from apps.core.models import OutboxRow
from apps.engines.models import Engine
from apps.runs import state
from apps.runs.finalize import finalize
from apps.runs.models import OPEN, Run
from tests.factories import MemberFactory

RUN = {"prompt": "true", "engine": "shell"}


def end_runs(status="completed", meanwhile=lambda: None):
    failure = {"code": "exit_status", "message": "It broke."} if status == "failed" else None
    with open_batch() as batch:
        for run in state.lock_runs(batch, Run.objects.filter(status__in=OPEN)):
            finalize(batch, run, status, failure=failure)
    meanwhile()
    OutboxRow.objects.update(next_try_at=timezone.now())  # The field's default reads the real clock.
    DUTIES["schedules.run_ended"].perform()


def history(api, schedule):
    """Oldest first."""
    rows = api.get(f"{schedule}/history?limit=500").json()["results"][::-1]
    return [row["reason"] if row["outcome"] == "skipped" else row["run_status"] or row["outcome"] for row in rows]


def test_a_days_outage_gives_one_run_and_a_long_run_is_never_overlapped(api, create, clock):
    schedule = create()
    clock.tick(days=1)
    for _ in range(3):
        clock.tick(minutes=1)
    end_runs()
    clock.tick(minutes=1)
    assert history(api, schedule) == ["missed", "completed", "overlap", "overlap", "overlap", "started"]
    *_, caught_up, missed = api.get(f"{schedule}/history").json()["results"]
    assert (missed["count"], caught_up["planned_at"]) == (1439, "2027-03-02T12:00:00Z")
    assert len({run.thread_id for run in Run.objects.all()}) == Run.objects.count() == 2


@pytest.mark.parametrize("day", [datetime(2027, 3, 14, tzinfo=UTC), datetime(2027, 11, 7, tzinfo=UTC)])
def test_daily_schedules_fire_once_on_the_days_that_the_clocks_change(api, create, clock, day):
    clock.now = day.replace(hour=3)
    made = [create(cron=cron, timezone="America/New_York") for cron in ("30 1 * * *", "30 2 * * *", "0 12 * * *")]
    for _ in range(96):
        clock.tick(minutes=30)
        end_runs()
    for schedule in made:
        fired = [datetime.fromisoformat(row["planned_at"]) for row in api.get(f"{schedule}/history").json()["results"]]
        assert [each.astimezone(ZoneInfo("America/New_York")).day for each in fired] == [day.day + 1, day.day]


def test_catch_up_none_waits_for_the_next_time(api, create, clock):
    schedule = create(cron="@hourly", catch_up="none")
    clock.tick(hours=3, minutes=30)
    clock.tick(minutes=30)
    assert history(api, schedule) == ["missed", "started"]


def test_catch_up_all_runs_the_last_few_one_at_a_time(api, create, clock, settings):
    settings.SCHEDULE_MAX_WAITING = 3
    schedule = create(catch_up="All")
    clock.tick(hours=1)
    assert history(api, schedule) == ["missed", "started", "waiting", "waiting"]
    end_runs()
    assert history(api, schedule) == ["missed", "completed", "started", "waiting"]


def test_enqueue_waits_for_the_run_before_up_to_a_bound(api, create, clock, settings):
    settings.SCHEDULE_MAX_WAITING = 2
    schedule = create(overlap="enqueue")
    for _ in range(4):
        clock.tick(minutes=1)
    end_runs()
    assert history(api, schedule) == ["completed", "started", "waiting", "too_many_waiting"]
    api.post(f"{schedule}/pause")
    end_runs()
    assert history(api, schedule) == ["completed", "completed", "paused", "too_many_waiting"]


def test_a_waiting_time_starts_though_the_thread_before_it_is_deleted_at_once(api, create, clock):
    schedule = create(overlap="enqueue")
    clock.tick(minutes=1)
    clock.tick(minutes=1)
    first = Run.objects.get()
    end_runs(meanwhile=lambda: api.delete(f"/api/v1/threads/{first.thread_id}"))
    assert (history(api, schedule), Run.objects.get().id != first.id) == (["started", "started"], True)


def test_interrupt_starts_only_once_the_run_before_has_stopped(api, create, clock):
    schedule = create(overlap="interrupt")
    clock.tick(minutes=1)
    Run.objects.update(status="running")
    clock.tick(minutes=1)
    clock.tick(minutes=1)
    assert Run.objects.get().cancel_requested_at
    end_runs("cancelled")
    assert history(api, schedule) == ["cancelled", "replaced", "started"]


def test_same_thread_replies_in_the_first_runs_thread(create, clock):
    create(same_thread=True)
    for _ in range(3):
        clock.tick(minutes=1)
        end_runs()
    assert [run.thread_id for run in Run.objects.all()] == [Run.objects.first().thread_id] * 3


def test_a_one_off_fires_once_in_its_zone(api, create, clock):
    schedule = create(cron=None, at="2027-03-01 14:00", timezone="europe/berlin")
    clock.tick(minutes=59)
    assert history(api, schedule) == []
    clock.tick(minutes=1)
    clock.tick(days=400)
    assert (history(api, schedule), api.get(schedule).json()["next_at"]) == (["started"], None)


def test_it_pauses_after_failures_in_a_row_and_resumes_without_catching_up(api, create, clock):
    schedule = create()
    for status in ["failed"] * 4 + ["completed"] + ["failed"] * 5:
        assert api.get(schedule).json()["enabled"]
        clock.tick(minutes=1)
        end_runs(status)
    clock.tick(hours=1)
    assert api.get(schedule).json()["pause_reason"] == "It failed 5 times in a row. The last time: It broke."
    resumed = api.post(f"{schedule}/resume").json()
    clock.tick(seconds=1)
    assert (resumed["pause_reason"], resumed["failures"], len(history(api, schedule))) == ("", 0, 10)


def test_a_refusal_is_recorded_and_holds_up_no_other_schedule(api, create, clock):
    api.post("/api/v1/engines", {"name": "gone", "command": ["true"]})
    broken, sound = create(run={"prompt": "x", "engine": "gone"}), create()
    Engine.objects.all().delete()
    clock.tick(minutes=1)
    [refusal] = api.get(f"{broken}/history").json()["results"]
    assert (refusal["outcome"], refusal["reason"], history(api, sound)) == ("refused", "unknown_engine", ["started"])


def test_a_schedule_that_raises_pauses_alone(api, create, clock, monkeypatch):
    broken, sound = create(run={**RUN, "prompt": "boom"}), create()
    monkeypatch.setattr(accept, "run_accepted", [lambda batch, actor, run: 1 / (run.prompt != "boom")])
    clock.tick(minutes=1)
    assert "could not fire" in api.get(broken).json()["pause_reason"]
    assert history(api, sound) == ["started"]


@pytest.mark.parametrize("notice", ["schedules", "schedules.owners"])
def test_it_pauses_when_its_owner_leaves_and_whoever_resumes_it_takes_it_over(
    api, api_for, actor, create, clock, notice
):
    leaver = MemberFactory(organization=Organization.objects.get(id=actor.organization_id))
    schedule = create(api_for(leaver))
    remove_member(actor, leaver)
    clock.now = clock.now.replace(minute=5 if notice == "schedules" else 0)
    DUTIES[notice].perform()
    assert api.get(schedule).json()["pause_reason"].startswith(f"{leaver}, whom it runs as")
    assert api.post(f"{schedule}/run").json()["code"] == "owner_lost_access"
    assert not Run.objects.exists()
    assert api.post(f"{schedule}/resume").json()["owner"] == actor.name
