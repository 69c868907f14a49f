import json
import logging
import re
from datetime import timedelta
from pathlib import Path
from uuid import UUID

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families
from rest_framework.test import APIClient

from apps.accounts.keys import create_key
from apps.core.models import OutboxRow, Process
from apps.events.models import Thread
from apps.operations import history, logs
from apps.operations.health import Scope
from apps.runs.models import Run, WaitingOn
from apps.timeline.advice import FAILURES, WAITS
from tests import factories
from tests.operations.rows import make_row
from tests.tools import owner_of
from useagent.config import SetupError
from useagent.journeys.stack import until

ROOT = Path(__file__).parents[2]


def add_run(organization, created_at, **fields):
    run = make_row(Run, organization)
    dated = UUID(int=int(created_at.timestamp() * 1000) << 80 | run.id.int % 2**80)
    Run.objects.filter(id=run.id).update(id=dated, created_at=created_at, **fields)
    Thread.objects.filter(id=run.thread_id).update(active_at=fields.get("finished_at", created_at))


def samples(response):
    families = text_string_to_metric_families(response.text)
    return {" ".join([each.name, *each.labels.values()]): each.value for one in families for each in one.samples}


@pytest.fixture
def busy(owner, monkeypatch):
    """At half past the hour: an old success that queued for two hours, a fresh failure, and two waiting runs."""
    now, hour = timezone.now().replace(minute=30), timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: now)
    ours, failure = owner.organization, {"code": "sandbox_lost", "message": ""}
    old = {"started_at": now - 3 * hour, "finished_at": now - 2 * hour, "usage": {"cost_usd": 1.5}}
    add_run(ours, now - 5 * hour, status="completed", **old)
    add_run(ours, now, status="failed", failure=failure, started_at=now, finished_at=now, usage={"cost_usd": None})
    add_run(ours, now - timedelta(minutes=10), waiting_on="capacity")
    add_run(factories.OrganizationFactory(), now - hour, waiting_on="capacity")
    OutboxRow.objects.create(organization_id=ours.id, kind="k", payload={}, next_try_at=now - timedelta(seconds=90))
    OutboxRow.objects.create(organization_id=ours.id, kind="k", payload={}, next_try_at=now - hour, dead=True)
    Process.objects.create(name="web", pid=1, restarts=2, seen_at=now - timedelta(seconds=45))


def test_the_last_day_hour_by_hour(busy, owner, monkeypatch):
    hours, cut = history.last_day(Scope(owner.organization_id))
    assert not cut
    assert [hour.queued for hour in hours[-7:]] == [0, 1, 1, 0, 0, 0, 1]
    assert (hours[-6].outcomes, hours[-6].cost, hours[-6].longest_wait) == ({"completed": 1}, 1.5, 7200)
    assert (hours[-1].outcomes, hours[-1].cost, hours[-1].longest_wait) == ({"failed": 1, "queued": 1}, 0, 600)
    monkeypatch.setattr(history, "MOST_RUNS", 2)
    hours, cut = history.last_day(Scope(None))
    assert (cut, sum(hour.outcomes.total() for hour in hours)) == (True, 2)


def test_the_dashboard_shows_an_owner_their_organization_and_a_superuser_all(busy, as_owner, as_superuser):
    ours, whole = as_owner.get("/admin/"), as_superuser.get("/admin/")
    assert [page.context["tiles"][1].value for page in (ours, whole)] == ["1", "2"]
    assert ["Silent" in page.text for page in (ours, whole)] == [False, True]
    assert "$1.50" in ours.text
    assert {as_owner.get(tile.link).status_code for tile in ours.context["tiles"]} == {200}


def test_metrics(busy, api):
    found = samples(api.get("/metrics"))
    expected = {
        "useagent_runs_open queued": 1,
        "useagent_runs_waiting capacity": 1,
        "useagent_queue_age_seconds": 600,
        "useagent_outbox_lag_seconds": 90,
        "useagent_outbox_dead": 1,
        "useagent_runs_ended_15m completed": 0,
        "useagent_runs_failed_15m sandbox_lost": 1,
    }
    assert {name: found[name] for name in expected} == expected
    assert not [name for name in found if "process" in name]


def test_who_may_read_metrics(owner, actor, api_for):
    def with_scope(scope):
        token = create_key(actor, owner, name="test", scopes=[scope])[1]
        return APIClient(headers={"Authorization": f"Bearer {token}"})

    readers = [APIClient(), api_for(factories.MemberFactory()), with_scope("other"), with_scope("metrics")]
    assert [each.get("/metrics").status_code for each in readers] == [401, 403, 403, 200]
    assert with_scope("metrics").get("/api/v1/runs").status_code == 403


def test_alerts_use_real_metrics_and_the_runbook_covers_every_alert_wait_and_failure(busy, api_for):
    superuser = factories.MemberFactory(user__is_superuser=True)
    offered = {name.split()[0] for name in samples(api_for(superuser).get("/metrics"))}
    alerts = (ROOT / "deploy" / "alerts.yml").read_text()
    assert set(re.findall(r"useagent_\w+", alerts)) <= offered
    assert set(WAITS) == set(WaitingOn.values)
    headings = set(re.findall(r"^### `(\w+)`", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE))
    assert {*re.findall(r"alert: (\w+)", alerts), *WAITS, *FAILURES} <= headings


def test_log_lines_carry_the_run_and_thread(make_stack):
    stack = make_stack(USEAGENT_LOG_FORMAT="JSON", USEAGENT_LOG_LEVEL="info")
    run = owner_of(stack).run("echo private; exit 3")
    until(lambda: "Run ended" in stack.log.read_text())
    lines = [json.loads(line) for line in stack.log.read_text().splitlines() if '"useagent.runs"' in line]
    assert [(line["message"], line["run_id"], line["thread_id"], line.get("code")) for line in lines] == [
        ("Run accepted", run["id"], run["thread_id"], None),
        ("Run ended", run["id"], run["thread_id"], "exit_status"),
    ]
    assert "private" not in stack.log.read_text()


def test_text_logs_have_the_same_fields_and_another_format_is_refused():
    record = logging.makeLogRecord({"msg": "Run ended", "run_id": "r", "code": None})
    assert logs.formatter("text").format(record).endswith("Run ended run_id=r")
    with pytest.raises(SetupError, match="text or json"):
        logs.formatter("xml")


def test_an_unknown_host_is_one_log_line_with_the_fix(db, client, caplog):
    assert client.get("/login", headers={"Host": "other.test"}).status_code == 400
    assert caplog.text.endswith("add 'other.test' to USEAGENT_ALLOWED_HOSTS.\n")
