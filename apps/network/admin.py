from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.accounts.actors import Actor
from apps.accounts.admin_base import SettingsAdmin, operator
from apps.core.problems import Problem
from apps.network import rules
from apps.network.models import AllowedHost


class HostForm(forms.ModelForm[AllowedHost]):
    def clean_host(self) -> str:
        try:
            return rules.clean(self.cleaned_data["host"])
        except Problem as problem:
            raise forms.ValidationError(problem.detail.removeprefix("host: ")) from None

    def clean(self) -> None:
        super().clean()
        listed = AllowedHost.objects.filter(organization=self.cleaned_data.get("organization"), thread=None)
        if listed.count() >= rules.MAX_RULES:
            raise forms.ValidationError(rules.FULL)


@admin.register(AllowedHost)
class AllowedHostAdmin(SettingsAdmin):
    form = HostForm
    fields = ["organization", "host"]
    list_display = ["host", "only_in", "creator", "created_at"]
    list_select_related = ["thread"]
    search_fields = ["host"]
    actions = ["allow_for_good"]

    @admin.display(description="Only in thread")
    def only_in(self, rule: AllowedHost) -> str | None:
        return rule.thread.title if rule.thread else None

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.id = rules.allow(operator(request, obj.organization_id), obj.host)[0].id

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        rules.remove(operator(request, obj.organization_id), obj)

    @admin.action(description="Allow in every thread")
    def allow_for_good(self, request: HttpRequest, chosen: QuerySet[AllowedHost]) -> None:
        def widen(actor: Actor, rule: AllowedHost) -> None:
            rules.allow(actor, rule.host)

        self.act(request, chosen, widen, "Allowed")
