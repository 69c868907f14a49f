"""Prometheus metrics. A superuser's key reads the whole installation's, and an owner's their organization's."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, FloatField, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView

from apps.accounts.authentication import actor_of
from apps.accounts.models import Organization, Role
from apps.core.problems import Problem
from apps.events.models import Thread
from apps.operations.health import Scope, health
from apps.runs.models import OPEN, Run, Status, WaitingOn
from apps.sandboxes.models import STANDING
from apps.timeline.advice import FAILURES

SCOPE = "metrics"
WINDOW = timedelta(minutes=15)


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"useagent_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"useagent_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Metrics(Collector):
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = health(self._scope)
        yield _gauges("runs_open", "Runs that have not ended.", "status", {s: now.open_runs[s] for s in OPEN})
        yield _gauges("runs_waiting", "Open runs that wait.", "on", {w: now.waiting[w] for w in WaitingOn.values})
        yield _gauge("queue_age_seconds", "The wait of the oldest run that lacks a sandbox.", now.queue_seconds)
        yield _gauges("sandboxes", "Sandboxes that have not ended.", "state", {s: now.sandboxes[s] for s in STANDING})
        yield _gauge("outbox_pending", "Side effects that are owed.", now.outbox_pending)
        yield _gauge("outbox_dead", "Side effects that were given up.", now.outbox_dead)
        yield _gauge("outbox_lag_seconds", "How overdue the outbox is.", now.outbox_lag_seconds)
        yield _gauge("organizations_paused", "Organizations whose dispatch is paused.", len(now.paused))
        yield from self._recent()
        if not self._scope.organization_id:
            yield _gauge("sandbox_limit", "This machine's room for sandboxes.", settings.MAX_SANDBOXES)
            silence = {each.name: each.silent_seconds for each in now.processes}
            yield _gauges("process_silence_seconds", "Time since a process's last sign of life.", "process", silence)
            restarts = {each.name: each.restarts for each in now.processes}
            yield _gauges("process_restarts", "Restarts since its supervisor started.", "process", restarts)

    def _recent(self) -> Iterator[GaugeMetricFamily]:
        """A window and not a counter: totals would read every run, and fall when retention deletes some."""
        since = timezone.now() - WINDOW
        # A run's end also marks its thread, and threads have an index on that.
        threads = Thread.objects.filter(organization__in=self._scope.of(Organization), active_at__gte=since)
        runs = Run.objects.filter(thread__in=threads, finished_at__gte=since)
        ended = {status: 0 for status in Status.values if status not in OPEN}
        failed, spent = dict.fromkeys(FAILURES, 0), 0.0
        cost = Sum(Cast(KT("usage__cost_usd"), FloatField()), default=0)
        for status, code, count, paid in runs.values_list("status", KT("failure__code")).annotate(Count("id"), c=cost):
            ended[status] += count
            spent += paid
            if code:
                failed[code] = failed.get(code, 0) + count
        yield _gauges("runs_ended_15m", "Runs that ended in the last 15 minutes.", "status", ended)
        yield _gauges("runs_failed_15m", "Runs that failed in the last 15 minutes.", "code", failed)
        yield _gauge("spend_usd_15m", "The cost of the runs that ended in the last 15 minutes.", spent)


class MayReadMetrics(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if request.auth is None:
            return False
        actor = actor_of(request)
        if actor.scopes and SCOPE not in actor.scopes:
            raise Problem(403, "permission_denied", f"This key lacks the {SCOPE} scope.")
        if not actor.superuser and not actor.has(Role.OWNER):
            raise Problem(403, "permission_denied", "Metrics are for owners and superusers.")
        return True


class MetricsView(APIView):
    permission_classes = [MayReadMetrics]
    schema = None

    def get(self, request: Request) -> HttpResponse:
        actor = actor_of(request)
        metrics = Metrics(Scope(None if actor.superuser else actor.organization_id))
        return HttpResponse(generate_latest(metrics), content_type=CONTENT_TYPE_PLAIN_0_0_4)
