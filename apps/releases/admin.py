import subprocess
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from unfold.decorators import action
from unfold.widgets import UnfoldAdminTextInputWidget

from apps.accounts.admin_base import HistoryAdmin, is_superuser, signed_in
from apps.accounts.audit import audit
from apps.releases import build, records
from apps.releases.models import Release
from useagent.server.processes import python


class ShipForm(forms.Form):
    source = forms.CharField(widget=UnfoldAdminTextInputWidget, help_text="A git repository on the server.")
    ref = forms.CharField(widget=UnfoldAdminTextInputWidget, initial="HEAD", help_text="A branch, tag or commit.")

    def clean(self) -> None:
        if not self.errors:
            try:
                self.chosen = build.choose(self.cleaned_data["source"], self.cleaned_data["ref"])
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
        names, columns = (list(dict.fromkeys(key[side] for key in results)) for side in (0, 1))
        rows = [(name, [results.get((name, column)) for column in columns]) for name in names]
        return render_to_string("releases/cases.html", {"columns": columns, "rows": rows})

    @action(description="Ship", url_path="ship", permissions=["view"])
    def ship(self, request: HttpRequest) -> HttpResponse:
        last = records.ours().order_by("id").last()
        form = ShipForm(request.POST or None, initial={"source": last and last.source})
        if form.is_valid():
            return self._launch(request, "ship", f"--source={form.chosen.source}", form.chosen.commit)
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
                subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
            if actor := signed_in(request):
                audit(actor, f"release.{arguments[0]}", arguments[-1])
            messages.success(request, f"Started. Reload to follow it; its output is in {log.name}.")
        return redirect("admin:releases_release_changelist")
