"""Runs in the admin. It lives here because a run's page and actions reach up to its sandbox."""

import uuid
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.html import format_html
from unfold import widgets
from unfold.decorators import display

from apps.accounts.actors import Actor
from apps.accounts.admin_base import STATUS_LABELS, admin_url, operator
from apps.accounts.admin_forms import AskingAdmin, AskingForm
from apps.accounts.audit import audit
from apps.commands.accept import accept_run_command
from apps.commands.cancel import cancel_run, cancel_runs
from apps.commands.retry import retry_run
from apps.core.batch import open_batch
from apps.operations import run_page
from apps.operations.dashboard import span
from apps.runs.finalize import canonicalize_later
from apps.runs.models import OPEN, Run, Status, WaitingOn
from apps.sandboxes.admin import out_of_touch, probe
from apps.sandboxes.lifecycle import stop_sandbox
from apps.sandboxes.models import STANDING, Sandbox
from apps.timeline import advice

SEARCHED_RUNS = 20_000
ONE_BY_ONE = 50


class RunForm(AskingForm):
    prompt = forms.CharField(widget=widgets.UnfoldAdminTextareaWidget)
    engine = forms.CharField(
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text="Such as shell. Without one, the organization's default.",
    )
    model = forms.CharField(required=False, widget=widgets.UnfoldAdminTextInputWidget)
    key = forms.CharField(initial=uuid.uuid4, widget=forms.HiddenInput)

    def clean_prompt(self) -> str:
        return self.cleaned_data["prompt"].replace("\r\n", "\n")  # Browsers send CRLF, which breaks a shell script.


class WaitingFilter(admin.SimpleListFilter):
    title, parameter_name = "waiting on", "waiting_on"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return WaitingOn.choices

    def queryset(self, request: HttpRequest, runs: QuerySet[Run]) -> QuerySet[Run]:
        # Only open runs wait, and saying so lets PostgreSQL use their index.
        return runs.filter(status__in=OPEN, waiting_on=self.value()) if self.value() else runs


def recanonicalize(actor: Actor, run: Run) -> None:
    with open_batch() as batch:
        canonicalize_later(batch, run)
        audit(actor, "run.recanonicalized", run.id)


@admin.register(Run)
class RunAdmin(AskingAdmin):
    list_display = ["__str__", "standing", "why", "engine", "creator", "created_at", "took", "timeline"]
    list_filter = ["status", WaitingFilter]
    search_fields = ["prompt"]
    search_help_text = "Run id, thread id, or recent prompts"
    actions = ["cancel", "retry", "reconcile_now", "stop_sandbox", "recanonicalize"]
    asking, asks_to = RunForm, "Start a run"

    def get_search_results(self, request: HttpRequest, runs: QuerySet[Run], term: str) -> tuple[QuerySet[Run], bool]:
        try:
            wanted = uuid.UUID(term.strip())
        except ValueError:
            beyond = term and runs.order_by("-id").values_list("id", flat=True)[SEARCHED_RUNS:].first()
            return super().get_search_results(request, runs.filter(id__gt=beyond) if beyond else runs, term)
        return runs.filter(id=wanted) | runs.filter(thread_id=wanted), False

    @display(description="Status", label=STATUS_LABELS)
    def standing(self, run: Run) -> str:
        return run.status

    def why(self, run: Run) -> str:
        return run.failure["code"] if run.failure else run.waiting_on or ""

    def engine(self, run: Run) -> str:
        return run.settings["engine"]

    def took(self, run: Run) -> str:
        return span((run.finished_at - run.started_at).total_seconds()) if run.started_at and run.finished_at else ""

    def timeline(self, run: Run) -> str:
        return format_html('<a href="/threads/{}#{}">Open</a>', run.thread_id, run.id)

    def create(self, request: HttpRequest, actor: Actor, **given: Any) -> HttpResponse:
        asked = {name: value for name, value in given.items() if value and name != "key"}
        # The form's key with its contents: a double click is a replay, and going back to edit is a new run.
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, repr(given)))
        with open_batch() as batch:
            accepted = accept_run_command(actor, asked, source="admin", key=key, batch=batch)
            if accepted.created:
                audit(actor, "run.started", accepted.run.id)
        return HttpResponseRedirect(admin_url(accepted.run))

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.method == "POST":
            raise PermissionDenied
        run, tab, after = self.get_object(request, object_id), request.GET.get("show"), request.GET.get("after", "0")
        if not run or tab not in (None, *run_page.RECORDS) or not after.isdecimal() or len(after) > 18:
            raise Http404
        unfit = ("cancel", "reconcile_now", "stop_sandbox") if run.ended else ("retry", "recanonicalize")
        context = {
            **self.admin_site.each_context(request),
            **{"opts": self.opts, "original": run, "run": run, "title": str(run), "tab": tab},
            "row_actions": [(name, label) for name, label in self.row_actions(request) if name not in unfit],
            "tone": STATUS_LABELS.get(run.status),
            "waiting": advice.WAITS.get(run.waiting_on),
            "tabs": run_page.RECORDS,
            "phases": run_page.phases(run),
            **(run_page.records(run, tab, int(after)) if tab else {"documents": run_page.documents(run)}),
        }
        return TemplateResponse(request, "operations/run.html", context)

    @admin.action(description="Cancel")
    def cancel(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        still_open = runs.filter(status__in=OPEN)
        if still_open.count() <= ONE_BY_ONE:
            self.act(request, still_open, cancel_run, "Cancelled")
            return
        for owner in still_open.order_by().values_list("organization_id", flat=True).distinct():
            count = cancel_runs(operator(request, owner), still_open.filter(organization_id=owner))
            messages.success(request, f"Cancelled: {count}.")

    @admin.action(description="Retry")
    def retry(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.act(request, runs.order_by("id"), retry_run, "Retried")

    @admin.action(description="Reconcile now")
    def reconcile_now(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.act(request, out_of_touch(_sandboxes_of(runs)), probe, "Probed")

    @admin.action(description="Stop its sandbox")
    def stop_sandbox(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.act(request, _sandboxes_of(runs), stop_sandbox, "Stopping")

    @admin.action(description="Re-run canonicalization")
    def recanonicalize(self, request: HttpRequest, runs: QuerySet[Run]) -> None:
        self.act(request, runs.exclude(status__in=OPEN), recanonicalize, "Queued")


def _sandboxes_of(runs: QuerySet[Run]) -> QuerySet[Sandbox]:
    """Those of runs in flight. An ended run's sandbox may be at work on another."""
    return Sandbox.objects.filter(id__in=runs.filter(status=Status.RUNNING).values("sandbox_id"), state__in=STANDING)
