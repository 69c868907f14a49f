from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, JSONField, QuerySet, Sum
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminTextareaWidget

from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin
from apps.accounts.encryption import encrypt
from apps.repos import credentials
from apps.repos.environments import clear_cache
from apps.repos.models import Environment, GitCredential, PullRequest


class EnvironmentForm(forms.ModelForm[Environment]):
    def clean(self) -> dict[str, Any]:
        """An empty box is an empty list or object."""
        given = self.cleaned_data
        for name in ("variables", "secrets", "folders", "lock_files"):
            if name in given and not given[name]:
                given[name] = {} if name == "variables" else []
        return super().clean() or given


@admin.register(Environment)
class EnvironmentAdmin(SettingsAdmin):
    form = EnvironmentForm
    fields = ["organization", "name", "setup", "variables", "secrets", "folders", "lock_files", "image"]
    list_display = ["name", "organization", "cached"]
    search_fields = ["name"]
    formfield_overrides = {JSONField: {"widget": UnfoldAdminTextareaWidget({"rows": 2})}}
    actions = ["clear"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Environment]:
        return super().get_queryset(request).annotate(archives=Count("caches"), size=Sum("caches__blob__size"))

    def cached(self, environment: Any) -> str:
        return f"{environment.archives} ({filesizeformat(environment.size)})" if environment.archives else "-"

    @admin.action(description="Clear the set-up cache")
    def clear(self, request: HttpRequest, environments: QuerySet[Environment]) -> None:
        self.act(request, environments, clear_cache, "Cleared")


class GitCredentialForm(forms.ModelForm[GitCredential]):
    token = forms.CharField(
        widget=UnfoldAdminPasswordWidget,
        required=False,
        max_length=4000,
        validators=[credentials.check_token],
        help_text="It is never shown again. Leave it empty to keep the one that is stored.",
    )

    def clean_host(self) -> str:
        return credentials.clean_host(self.cleaned_data["host"])

    def clean_api_url(self) -> str:
        if url := self.cleaned_data["api_url"]:
            credentials.check_api_url(url)
        return url

    def clean(self) -> dict[str, Any] | None:
        if token := self.cleaned_data.get("token"):
            self.instance.encrypted_token = encrypt(token)
        elif not self.instance.encrypted_token or {"host", "api_url", "organization"} & set(self.changed_data):
            self.add_error("token", "Give the token. A stored one is never sent to a new address.")
        return super().clean()


@admin.register(GitCredential)
class GitCredentialAdmin(SettingsAdmin):
    form = GitCredentialForm
    fields = ["organization", "host", "token", "username", "api_url"]
    list_display = ["host", "username", "organization", "created_at"]


@admin.register(PullRequest)
class PullRequestAdmin(HistoryAdmin):
    list_display = fields = ["branch", "link", "timeline", "created_at"]
    search_fields = ["branch", "url"]

    def link(self, pull_request: PullRequest) -> str:
        return format_html('<a href="{0}" rel="noreferrer">{0}</a>', pull_request.url)

    def timeline(self, pull_request: PullRequest) -> str:
        return format_html('<a href="/threads/{}">Open</a>', pull_request.thread_id)
