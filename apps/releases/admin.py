import os
import subprocess
from pathlib import Path
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from unfold.decorators import action
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldAdminTextInputWidget

from apps.accounts.admin_base import HistoryAdmin, is_superuser, signed_in
from apps.accounts.audit import audit
from apps.releases import build, plans, records
from apps.releases.models import Release
from useagent.server.processes import python

#: What the supervisor tells a web process alone.
WEB_ONLY = ("USEAGENT_PROCESS", "USEAGENT_SOCKET_FD", "USEAGENT_HEARTBEAT_FD")


class ShipForm(forms.Form):
    source = forms.CharField(widget=UnfoldAdminTextInputWidget, help_text="A git repository on the server.")
    ref = forms.CharField(widget=UnfoldAdminTextInputWidget, initial="HEAD", help_text="A branch, tag or commit.")
    engines = forms.MultipleChoiceField(
        choices=lambda: [(name, name) for name in plans.installed_engines()],
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        required=False,
        help_text="The matrix runs on these. With none chosen, it runs on all that are installed.",
    )

    def clean(self) -> None:
        if not self.errors:
            try:
                self.chosen = build.choose(Path(self.cleaned_data["source"]), self.cleaned_data["ref"])
                plans.for_engines(self.cleaned_data["engines"])
            except build.Refused as refusal:
                raise forms.ValidationError(str(refusal)) from None


@admin.register(Release)
class ReleaseAdmin(HistoryAdmin):
    list_display = ["__str__", "state", "shipped_by", "created_at", "reason"]
    fields = ["commit", "tree", "subject", "source", "machine", "shipped_by", "state", "reason", "cases"]
    actions_list = ["ship", "roll_back"]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    def cases(self, release: Release) -> str:
        results = {(each.case, each.column): each for each in release.results.order_by("id")}
        columns = list(dict.fromkeys(column for _, column in results))
        # Cases end in any order. Those of the first stage come first.
        names = dict.fromkeys(
            name for name, _ in sorted(results, key=lambda key: (columns.index(key[1]), key[0].lower()))
        )
        rows = [(name, [results.get((name, column)) for column in columns]) for name in names]
        failures = [each for each in results.values() if not each.passed]
        return render_to_string("releases/cases.html", {"columns": columns, "rows": rows, "failures": failures})

    @action(description="Ship", url_path="ship", permissions=["view"])
    def ship(self, request: HttpRequest) -> HttpResponse:
        last, serving = records.ours().order_by("id").last(), records.shelf().serving()
        form = ShipForm(request.POST or None, initial={"source": last.source if last else serving and serving.checkout})
        if form.is_valid():
            engines = [f"--engine={name}" for name in form.cleaned_data["engines"]]
            return self._launch(request, "ship", f"--source={form.chosen.source}", *engines, form.chosen.commit)
        return self._ask(request, "Ship a release", "It goes live only if it passes the matrix.", form)

    @action(description="Roll back", url_path="roll-back", permissions=["view"])
    def roll_back(self, request: HttpRequest) -> HttpResponse:
        if records.shelf().pointer().previous is None:
            messages.error(request, "There is no earlier release to go back to.")
            return redirect("admin:releases_release_changelist")
        if request.method == "POST":
            return self._launch(request, "rollback")
        return self._ask(request, "Roll back", "The release before the active one takes over. Runs go on.", None)

    def _ask(self, request: HttpRequest, title: str, text: str, form: forms.Form | None) -> HttpResponse:
        page = {**self.admin_site.each_context(request), "opts": self.opts, "title": title, "text": text, "form": form}
        return render(request, "releases/confirm.html", page)

    def _launch(self, request: HttpRequest, *arguments: str) -> HttpResponse:
        """In a process of its own, since this one is about to be replaced."""
        if records.shelf().busy():
            messages.error(request, "Another release is under way. Wait for it to end.")
        else:
            records.shelf().folder.mkdir(exist_ok=True)
            with (records.shelf().folder / "log").open("a") as log:
                command = [*python("useagent"), "release", *arguments, f"--by={request.user}"]
                env = {name: value for name, value in os.environ.items() if name not in WEB_ONLY}
                subprocess.Popen(
                    command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
            if actor := signed_in(request):
                audit(actor, f"release.{arguments[0]}", arguments[-1])
            messages.success(request, f"Started. Reload to follow it; its output is in {log.name}.")
        return redirect("admin:releases_release_changelist")
