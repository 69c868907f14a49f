"""The schedules pages."""

from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from apps.accounts.actors import Actor
from apps.accounts.admin_base import signed_in
from apps.accounts.models import Role
from apps.accounts.tokens import new_token
from apps.core.problems import Problem
from apps.schedules import edit
from apps.schedules.fire import timing_of
from apps.schedules.forms import ScheduleForm
from apps.schedules.models import Schedule
from apps.schedules.serializers import preview
from apps.schedules.timing import zones

PER_PAGE = 50


def _actor(request: HttpRequest, role: str = Role.VIEWER) -> Actor:
    actor = signed_in(request)
    if not actor or not actor.has(role):
        raise PermissionDenied
    return actor


def _schedules(request: HttpRequest) -> QuerySet[Schedule]:
    return Schedule.objects.filter(organization_id=_actor(request).organization_id).select_related("member__user")


@login_required
def index(request: HttpRequest) -> HttpResponse:
    # Those that paused themselves come first, since they need somebody.
    ordered = _schedules(request).order_by("-pause_reason", "next_at", "id")
    page = Paginator(ordered, PER_PAGE).get_page(request.GET.get("page"))
    rows = [(schedule, timing_of(schedule).describe()) for schedule in page]
    return render(request, "schedules/index.html", {"page": page, "rows": rows})


@login_required
def detail(request: HttpRequest, pk: UUID) -> HttpResponse:
    schedule = get_object_or_404(_schedules(request), id=pk)
    if request.method == "POST":
        return _act(request, schedule)
    page = Paginator(schedule.firings.order_by("-id"), PER_PAGE).get_page(request.GET.get("page"))
    shown = {"schedule": schedule, "page": page, "preview": preview(timing_of(schedule), count=5), "key": new_token()}
    return render(request, "schedules/detail.html", shown)


def _act(request: HttpRequest, schedule: Schedule) -> HttpResponse:
    actor = _actor(request, Role.MEMBER)
    try:
        match request.POST.get("do"):
            case "run":
                firing, _ = edit.run_now(actor, schedule, request.POST.get("key"))
                if firing.run_id:
                    return redirect(f"/threads/{firing.thread_id}#{firing.run_id}")
            case "pause" | "resume" as verb:
                edit.change(actor, schedule, enabled=verb == "resume")
            case "delete":
                edit.delete(actor, schedule)
                messages.success(request, f"Deleted {schedule}.")
                return redirect("schedules")
    except Problem as problem:
        messages.error(request, problem.detail)
    return redirect("schedule", schedule.id)


@login_required
def form(request: HttpRequest, pk: UUID | None = None) -> HttpResponse:
    actor = _actor(request, Role.MEMBER)
    schedule = get_object_or_404(_schedules(request), id=pk) if pk else None
    filled = ScheduleForm(request.POST or None, schedule)
    if saved := filled.save(actor):
        return redirect("schedule", saved.id)
    return render(request, "schedules/form.html", {"form": filled, "schedule": schedule, "zones": zones().values()})
